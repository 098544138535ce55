"""Cluttered scenes with known poses: parts in any orientation, among lumps, over a patterned backdrop."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import Box, box_around, box_of_mask, resizing
from surepose.geometry.poses import Array, Pose, project, unit
from surepose.mesh.mesh import Mesh, corner_normals
from surepose.render.raster import Light, draw
from surepose.render.synthetic.patterns import clutter_picture
from surepose.render.synthetic.shapes import random_lump
from surepose.render.templates import choose_renderer

SIZE = (640, 480)
K = np.array([[620.0, 0, 317.2], [0, 620, 243.6], [0, 0, 1]])
LUMPS = 9
BACKDROP_MM = 1000.0
NOWHERE = Pose.shift(np.array([0, 0, -1e5]))
Shoot = Callable[[list[Pose], np.random.Generator], Array]


@dataclass(frozen=True, eq=False)
class Label:
    pose: Pose
    box: Box
    visible_box: Box
    visible_fraction: float


class Scenes:
    """Photos of `parts`, each centred on its origin. A mesh that is listed twice appears twice."""

    def __init__(self, parts: list[Mesh], seed: int, renderer: str = "auto", zoom: int = 1):
        """`zoom` multiplies the resolution, and changes nothing else."""
        rng = np.random.default_rng(seed)
        self.seed, self.part_count = seed, len(parts)
        self.K, self.size = resizing(zoom) @ K, (zoom * SIZE[0], zoom * SIZE[1])
        lumps = [random_lump(rng, rng.uniform(60, 130)) for _ in range(LUMPS)]
        self.meshes = [*(_painted(part, rng) for part in parts), *lumps, _backdrop(rng)]
        self.shoot = (_blender if choose_renderer(renderer) == "blender" else _rasteriser)(
            self.meshes, self.K, self.size
        )

    def photo(self, number: int) -> tuple[Array, list[Label]]:
        rng = np.random.default_rng([self.seed, number])
        poses = self._arrange(rng)
        image = cv2.GaussianBlur(self.shoot(poses, rng), (0, 0), rng.uniform(0.4, 0.8))
        image = (255 * (image + rng.normal(0, 0.008, image.shape))).clip(0, 255).round().astype(np.uint8)
        depths = _depths(self.meshes[:-1], poses, self.K, self.size)
        return image, [self._label(index, poses[index], depths) for index in range(self.part_count)]

    def _arrange(self, rng: np.random.Generator) -> list[Pose]:
        placed: list[tuple[Array, float]] = []
        poses = []
        for mesh in self.meshes[:-1]:
            radius, pose = np.linalg.norm(mesh.hull, axis=1).max(), NOWHERE
            for _ in range(200):
                pixel = rng.uniform(0.14, 0.86, 2) * SIZE
                centre = np.linalg.solve(K, [*pixel, 1]) * rng.uniform(550, BACKDROP_MM - radius)
                if all(np.linalg.norm(centre - other) > radius + reach for other, reach in placed):
                    placed.append((centre, radius))
                    pose = Pose(Rotation.random(random_state=rng).as_matrix(), centre)
                    break
            poses.append(pose)
        spin = Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi)]).as_matrix()
        return [*poses, Pose(spin, np.array([*rng.uniform(-700, 700, 2), BACKDROP_MM]))]

    def _label(self, index: int, pose: Pose, depths: Array) -> Label:
        whole = np.isfinite(depths[index])
        visible = whole & (depths.argmin(0) == index)
        if not visible.any():
            return Label(pose, (-1, -1, -1, -1), (-1, -1, -1, -1), 0.0)
        box = box_around(project(pose.apply(self.meshes[index].hull), self.K))
        return Label(pose, box, box_of_mask(visible), visible.sum() / whole.sum())


def _painted(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """Bare geometry gets a grey that the estimator is not told."""
    grey = np.full(mesh.vertices.shape, rng.uniform(0.45, 0.8), np.float32)
    return mesh if mesh.has_colour else replace(mesh, colours=grey)


def _backdrop(rng: np.random.Generator) -> Mesh:
    square = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    vertices, faces = 2000 * square, np.array([[0, 2, 1], [0, 3, 2]], np.int32)
    picture = np.block([[[clutter_picture(rng, 512, 150)] for _ in range(3)] for _ in range(3)])
    uv = square[:, :2].astype(np.float32)
    return Mesh(vertices, faces, corner_normals(vertices, faces), None, uv, (picture,), np.zeros(2, np.int32))


def _depths(meshes: list[Mesh], poses: list[Pose], K: Array, size: tuple[int, int]) -> Array:
    depths = np.array([draw(mesh, pose, K, size).depth for mesh, pose in zip(meshes, poses)])
    return np.where(depths > 0, depths, np.inf)


def _towards_light(rng: np.random.Generator) -> Array:
    return unit(np.array([*rng.normal(0, 0.6, 2), -1]))


def _blender(meshes: list[Mesh], K: Array, size: tuple[int, int]) -> Shoot:
    from surepose.render.blender import Studio

    studio = Studio(samples=3)
    things = [studio.add(mesh, glow=0.14, gloss=0.3) for mesh in meshes]

    def shoot(poses: list[Pose], rng: np.random.Generator) -> Array:
        for thing, pose in zip(things, poses):
            studio.place(thing, pose)
        studio.light(_towards_light(rng), rng.uniform(0.6, 1.1), softness=0.05)
        return studio.shoot(Pose.shift(np.zeros(3)), K, size)[0]

    return shoot


def _rasteriser(meshes: list[Mesh], K: Array, size: tuple[int, int]) -> Shoot:
    def shoot(poses: list[Pose], rng: np.random.Generator) -> Array:
        light = Light(tuple(_towards_light(rng)), rng.uniform(0.3, 0.5), rng.uniform(0.4, 0.7), 0.15)
        image, nearest = np.zeros((*size[::-1], 3), np.float32), np.full(size[::-1], np.inf)
        for mesh, pose in zip(meshes, poses):
            surface = draw(mesh, pose, K, size)
            front = surface.mask & (surface.depth < nearest)
            image[front], nearest[front] = surface.shaded(light)[front], surface.depth[front]
        return image

    return shoot
