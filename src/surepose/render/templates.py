"""Templates: an object rendered from a set of viewpoints, each picture then turned in its plane."""

import importlib.util
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.records import open_hdf5
from surepose.cache.store import Record, Store, is_whole, load, write_record
from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import CropCamera, Photo, crop_camera_around, intrinsics
from surepose.geometry.poses import Array, Pose, project
from surepose.geometry.view_sets import in_plane_turns, look_from, view_directions
from surepose.io.digests import digest
from surepose.mesh.mesh import Mesh
from surepose.mesh.part import Part
from surepose.render.raster import Light, draw
from surepose.settings.estimation import TemplateSettings

log = logging.getLogger(__name__)

SIZE = 224
DISTANCE_IN_DIAMETERS = 5.0
STUDIO_DIAMETER = 200.0  # Blender's tolerances are absolute, so every object is rendered at one size
BACKGROUND = 0.5
Shoot = Callable[[Pose, Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class Template:
    image: Array  # (S, S, 3) uint8 on mid grey, framed as a crop around a box is
    depth: Array  # (S, S) in mm, 0 off the object
    pose: Pose  # model to this template's camera
    K: Array

    @property
    def mask(self) -> Array:
        return self.depth > 0


class Templates:
    """A stored set of views. Template `view * turns + turn` is cut from its view when asked for."""

    def __init__(self, path: Path, hull: Array, turns: int):
        self.path, self.hull, self.turns = path, hull, in_plane_turns(turns)
        with open_hdf5(path) as file:
            self.key = digest(file["content"].asstr()[()], turns)
            self.renderer: str = file["renderer"].asstr()[()]
            self.view_count = len(file["K"])

    @cached_property
    def views(self) -> Record:
        return load(self.path)

    def __len__(self) -> int:
        return self.view_count * len(self.turns)

    def pose(self, index: int) -> Pose:
        view, turn = divmod(index, len(self.turns))
        return Pose(self.turns[turn], np.zeros(3)) @ Pose.from_matrix(self.views["poses"][view])

    def template(self, index: int, size: int) -> Template:
        view, turn = divmod(index, len(self.turns))
        pose = self.pose(index)
        K = crop_camera_around(pose.apply(self.hull), np.eye(3), size).K
        return Template(*self.cut(view, CropCamera(self.turns[turn], K, size)), pose, K)

    def cut(self, view: int, crop_camera: CropCamera) -> tuple[Array, Array]:
        """Colour and depth of a view through any crop camera that looks along its axis."""
        camera = Camera(self.views["K"][view])
        # A crop is black beyond its photo, so cut the difference from the background.
        difference = self.views["colour"][view] - np.float32(255 * BACKGROUND)
        colour = Photo(difference, camera).crop(crop_camera, cv2.INTER_LINEAR) + 255 * BACKGROUND
        to_crop = crop_camera.K @ crop_camera.aim @ np.linalg.inv(camera.K)
        depth = cv2.warpPerspective(
            self.views["depth"][view], to_crop, colour.shape[:2], flags=cv2.INTER_NEAREST
        )
        return colour.round().astype(np.uint8), depth

    def each(self, size: int) -> Iterator[Template]:
        return (self.template(index, size) for index in range(len(self)))


@cache
def blender_fault() -> str | None:
    """Why Blender's module does not import, if it does not."""
    try:
        importlib.import_module("bpy")
    except ImportError as error:
        return str(error)
    return None


def choose_renderer(wanted: str) -> str:
    if wanted == "rasteriser" or not (fault := blender_fault()):
        return "rasteriser" if wanted == "rasteriser" else "blender"
    if wanted == "blender":
        raise InputError(f"Blender is not available ({fault}). Set `templates.renderer` to auto.")
    log.warning("Blender is not available (%s), so the rasteriser renders instead.", fault)
    return "rasteriser"


def templates_of(store: Store, part: Part, settings: TemplateSettings) -> Templates:
    """Render the part, unless the store has the views already. They are keyed on the renderer that ran."""

    def by(renderer: str) -> tuple[str, ...]:
        return part.mesh_key, settings.views, renderer, code_digest(__name__)

    uses_blender = settings.renderer == "blender" or (
        settings.renderer == "auto"
        and importlib.util.find_spec("bpy") is not None
        # Importing Blender only to learn the key would slow every later job.
        and (is_whole(store.path("templates", by("blender"))) or not blender_fault())
    )
    ingredients = by("blender" if uses_blender else "rasteriser")
    path = store.file(
        "templates", ingredients, lambda file: write_record(file, _render_views(part.mesh, settings))
    )
    return Templates(path, part.mesh.hull, settings.turns)


def _render_views(mesh: Mesh, settings: TemplateSettings) -> Record:
    renderer = choose_renderer(settings.renderer)
    shoot = _blender(mesh) if renderer == "blender" else _rasteriser(mesh)
    rotations = look_from(view_directions(settings.views))
    poses = [Pose(R, np.array([0, 0, DISTANCE_IN_DIAMETERS * mesh.diameter])) for R in rotations]
    Ks, colours, depths = [], [], []
    for pose in tqdm(poses, f"templates ({renderer})", mininterval=2):
        reach = np.abs(project(pose.apply(mesh.hull), np.eye(3))).max()
        Ks.append(intrinsics((SIZE / 2 - 4) / reach, SIZE))
        colour, depth = shoot(pose, Ks[-1])
        # Photos are softer than renders.
        colour = cv2.GaussianBlur(np.where(depth[..., None] > 0, colour, np.float32(BACKGROUND)), (0, 0), 1.2)
        colours.append((colour * 255).round().astype(np.uint8))
        depths.append(depth.astype(np.float32))
    views = {
        "colour": np.array(colours),
        "depth": np.array(depths),
        "K": np.array(Ks),
        "poses": np.array([pose.matrix for pose in poses]),
    }
    return {**views, "content": digest(views), "renderer": renderer}


def _rasteriser(mesh: Mesh) -> Shoot:
    def shoot(pose: Pose, K: Array) -> tuple[Array, Array]:
        surface = draw(mesh, pose, K, (SIZE, SIZE))
        return surface.shaded(), surface.depth

    return shoot


def _blender(mesh: Mesh) -> Shoot:
    from surepose.render.blender import Studio

    scale = STUDIO_DIAMETER / mesh.diameter
    studio = Studio()
    studio.add(mesh.moved(Pose.shift(np.zeros(3)), scale), glow=0.25)

    def shoot(pose: Pose, K: Array) -> tuple[Array, Array]:
        studio.light(pose.R.T @ Light().direction, strength=1.0)
        colour, depth = studio.shoot(Pose(pose.R, pose.t * scale), K, (SIZE, SIZE))
        return colour, depth / scale

    return shoot
