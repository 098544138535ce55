"""Headless Blender (Cycles): colour and depth of meshes through an OpenCV camera."""

import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix, Vector

from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh
from surepose.render.raster import BARE_GREY

OPENCV_TO_BLENDER = np.diag([1.0, -1, -1, 1])
FAR = 1e6


def _linear(srgb: Array) -> Array:
    return np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def _srgb(linear: Array) -> Array:
    return np.where(linear < 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


def _rgba(srgb: Array) -> Array:
    return np.c_[_linear(srgb), np.ones(len(srgb))].astype(np.float32).ravel()


@contextmanager
def _silenced() -> Iterator[None]:
    """Blender reports each frame on the process's standard output, where our results go."""
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Blender calls back into Python, and there swallows a KeyboardInterrupt and goes on half freed."""
    if threading.current_thread() is not threading.main_thread():  # the only one that gets signals
        yield
        return
    held: list[int] = []
    kept = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, kept)
        if held:
            signal.raise_signal(signal.SIGINT)


class Studio:
    """Blender's one scene, emptied. With one sample, pixels are taken at their centres and free of noise."""

    def __init__(self, samples: int = 1, bounces: int = 0):
        with _interrupts_held(), _silenced():
            bpy.ops.wm.read_factory_settings(use_empty=True)
        self.scene = scene = bpy.context.scene
        scene.render.engine = "CYCLES"
        scene.render.use_persistent_data = True
        if threads := os.environ.get("OMP_NUM_THREADS"):  # how Snakemake and clusters share out cores
            scene.render.threads_mode, scene.render.threads = "FIXED", int(threads)
        scene.render.image_settings.file_format = "OPEN_EXR"
        scene.render.image_settings.color_mode = "RGBA"
        scene.render.image_settings.exr_codec = "NONE"
        cycles = scene.cycles
        cycles.samples, cycles.max_bounces = samples, bounces
        cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_light_tree = False
        cycles.filter_width = 0.01 if samples == 1 else 1.5
        scene.world = bpy.data.worlds.new("world")
        scene.world.color = (0, 0, 0)
        scene.camera = self._link(bpy.data.cameras.new("camera"))
        scene.camera.data.sensor_fit = "HORIZONTAL"
        scene.camera.data.clip_start, scene.camera.data.clip_end = 1, FAR
        self.sun = self._link(bpy.data.lights.new("sun", "SUN"))
        self.sun.data.cycles.use_multiple_importance_sampling = False
        self._put_depth_in_alpha()

    def _link(self, data: Any) -> Any:
        thing = bpy.data.objects.new(data.name, data)
        self.scene.collection.objects.link(thing)
        return thing

    def _put_depth_in_alpha(self) -> None:
        self.scene.view_layers[0].use_pass_z = True
        self.scene.use_nodes = True
        nodes, links = self.scene.node_tree.nodes, self.scene.node_tree.links
        layers, merge = nodes["Render Layers"], nodes.new("CompositorNodeSetAlpha")
        merge.mode = "REPLACE_ALPHA"
        links.new(layers.outputs["Image"], merge.inputs["Image"])
        links.new(layers.outputs["Depth"], merge.inputs["Alpha"])
        links.new(merge.outputs["Image"], nodes["Composite"].inputs["Image"])

    def add(self, mesh: Mesh, glow: float = 0.0, gloss: float = 0.0) -> Any:
        """`glow` lights the surface evenly, as a sky would but without its noise."""
        data = bpy.data.meshes.new("mesh")
        data.from_pydata(mesh.vertices.tolist(), [], mesh.faces.tolist())
        data.shade_smooth()
        data.normals_split_custom_set(mesh.normals.reshape(-1, 3))
        colours = np.full_like(mesh.vertices, BARE_GREY) if mesh.colours is None else mesh.colours
        data.color_attributes.new("colour", "FLOAT_COLOR", "POINT").data.foreach_set("color", _rgba(colours))
        for texture in (None, *mesh.textures):
            data.materials.append(_material(texture, glow, gloss))
        if mesh.uv is not None and mesh.face_textures is not None:
            data.uv_layers.new().data.foreach_set("uv", mesh.uv[mesh.faces].ravel())
            data.polygons.foreach_set("material_index", mesh.face_textures + 1)
        return self._link(data)

    @staticmethod
    def place(thing: Any, pose: Pose) -> None:
        thing.matrix_world = Matrix(pose.matrix)

    def light(self, towards_sun: Array, strength: float, softness: float = 0.0, sky: float = 0.0) -> None:
        """A surface that faces a sun of strength 1 shows its own colour. `softness` is in radians."""
        self.sun.rotation_euler = Vector(towards_sun).to_track_quat("Z", "Y").to_euler()
        self.sun.data.energy, self.sun.data.angle = strength * np.pi, softness
        if sky:
            self.scene.world.color = (sky, sky, sky)

    def shoot(self, world_to_camera: Pose, K: Array, size: tuple[int, int]) -> tuple[Array, Array]:
        """sRGB (H, W, 3) in [0, 1], and depth along z, 0 where nothing is seen. Pixels must be square."""
        width, height = size
        camera, render = self.scene.camera, self.scene.render
        camera.matrix_world = Matrix(world_to_camera.inverse.matrix @ OPENCV_TO_BLENDER)
        camera.data.lens = K[0, 0] * camera.data.sensor_width / width
        camera.data.shift_x = ((width - 1) / 2 - K[0, 2]) / width
        camera.data.shift_y = (K[1, 2] - (height - 1) / 2) / width
        render.resolution_x, render.resolution_y = size
        pixels = np.empty((height, width, 4), np.float32)
        with _interrupts_held(), tempfile.TemporaryDirectory() as folder, _silenced():
            render.filepath = str(Path(folder) / "frame.exr")
            bpy.ops.render.render(write_still=True)
            frame = bpy.data.images.load(render.filepath)
            frame.alpha_mode = "CHANNEL_PACKED"
            frame.pixels.foreach_get(pixels.ravel())
            bpy.data.images.remove(frame)
        colour, depth = pixels[::-1, :, :3], pixels[::-1, :, 3]
        return _srgb(colour.clip(0, 1)), np.where(depth < FAR / 2, depth, 0)


def _material(texture: Array | None, glow: float, gloss: float) -> Any:
    material = bpy.data.materials.new("surface")
    material.use_nodes = True
    material.cycles.emission_sampling = "NONE"
    nodes, links = material.node_tree.nodes, material.node_tree.links
    if texture is None:
        source = nodes.new("ShaderNodeVertexColor")
        source.layer_name = "colour"
    else:
        source = nodes.new("ShaderNodeTexImage")
        source.image = bpy.data.images.new("texture", *texture.shape[1::-1], float_buffer=True)
        source.image.pixels.foreach_set(_rgba(texture[::-1].reshape(-1, 3) / np.float32(255)))
    shader = nodes["Principled BSDF"].inputs
    links.new(source.outputs["Color"], shader["Base Color"])
    links.new(source.outputs["Color"], shader["Emission Color"])
    shader["Emission Strength"].default_value = glow
    shader["Specular IOR Level"].default_value = gloss
    shader["Roughness"].default_value = 0.4
    return material
