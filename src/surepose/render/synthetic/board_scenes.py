"""Made-up photos of a part that lies on a table, on the board or without it, with noise, blur and a lens."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from surepose.geometry.board import PAPERS
from surepose.geometry.cameras import Camera
from surepose.geometry.poses import Array, Pose, project, unit
from surepose.geometry.view_sets import look_from
from surepose.mesh.mesh import Mesh, corner_normals
from surepose.mesh.topology import area_vectors
from surepose.render.raster import Light, draw
from surepose.render.synthetic.patterns import clutter_picture

SIZE = (800, 600)
CAMERA = Camera(
    np.array([[800.0, 0, 404.3], [0, 800, 296.1], [0, 0, 1]]), SIZE, np.array([-0.12, 0.06, 6e-4, -4e-4, 0])
)
MARGIN = 20  # pixels that the lens draws in from beyond an ideal camera's photo
BOARD, PAGE_MM = PAPERS["a4"]
Z_UP = np.diag([1.0, -1, -1])
NOWHERE = Pose.shift(np.array([0, 0, 1e5]))


def resting_pose(mesh: Mesh, rng: np.random.Generator) -> Pose:
    """In the board's frame, near its middle, on a face of the hull that is picked by its area."""
    hull = ConvexHull(mesh.hull)
    corners = mesh.hull[hull.simplices]
    areas = np.linalg.norm(area_vectors(corners), axis=1)
    down = hull.equations[rng.choice(len(areas), p=areas / areas.sum()), :3]
    spin = Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi)]).as_matrix()
    R = spin @ look_from(-down[None])[0]
    return Pose(R, BOARD.middle + np.r_[rng.uniform(-20, 20, 2), -(mesh.hull @ R[2]).max()])


def direction_above(rng: np.random.Generator, azimuth: float | None = None) -> Array:
    """From the board towards a camera, 30° to 70° above the table."""
    azimuth = rng.uniform(0, 2 * np.pi) if azimuth is None else azimuth
    elevation = np.radians(rng.uniform(30, 70))
    return np.array([np.cos(azimuth), np.sin(azimuth), -np.tan(elevation)]) * np.cos(elevation)


def hand_held(direction: Array, rng: np.random.Generator) -> Pose:
    """From the board's frame to that of a camera in `direction`, which is aimed only roughly."""
    R = look_from((Z_UP @ direction)[None])[0] @ Z_UP
    R = Rotation.from_rotvec(rng.normal(0, [0.05, 0.08, 0.15])).as_matrix() @ R
    return Pose(R, -R @ (BOARD.middle + [0, 0, -20] + rng.uniform(400, 520) * direction))


class BoardScenes:
    def __init__(self, mesh: Mesh, renderer: str):
        rng = np.random.default_rng(0)
        paper = (25 + 0.8 * BOARD.page(PAGE_MM, 6)).astype(np.uint8)
        grey = np.full(mesh.vertices.shape, 0.62, np.float32)
        self.meshes = [
            mesh if mesh.has_colour else replace(mesh, colours=grey),
            _sheet(np.dstack([paper] * 3), PAGE_MM, 0),
            _sheet(clutter_picture(rng, 1024, 400), (2400, 2400), 0.1),
        ]
        self.studio = None
        if renderer == "blender":
            from surepose.render.blender import Studio

            self.studio = Studio(samples=3)
            self.things = [self.studio.add(each, glow=0.2, gloss=0.3) for each in self.meshes]
        self.K = CAMERA.K + np.array([[0, 0, MARGIN], [0, 0, MARGIN], [0, 0, 0]])
        self.size = SIZE[0] + 2 * MARGIN, SIZE[1] + 2 * MARGIN
        coarse = np.stack(np.meshgrid(*(np.arange(1.5, side, 4) for side in SIZE)), -1)
        ideal = project(CAMERA.rays(coarse.reshape(-1, 2)), self.K).reshape(coarse.shape)
        self.lens = cv2.resize(ideal.astype(np.float32), SIZE)

    def photo(self, part: Pose, to_camera: Pose, rng: np.random.Generator, board: bool = True) -> Array:
        still = Pose.shift(np.zeros(3))
        poses = [part, still if board else NOWHERE, still]
        towards_sun, strength = unit(np.r_[rng.normal(0, 0.5, 2), -1]), rng.uniform(0.55, 0.9)
        if self.studio:
            for thing, pose in zip(self.things, poses):
                self.studio.place(thing, pose)
            self.studio.light(towards_sun, strength, softness=0.1)
            image = self.studio.shoot(to_camera, self.K, self.size)[0]
        else:
            image = np.zeros((*self.size[::-1], 3), np.float32)
            light = Light(tuple(to_camera.R @ towards_sun), 0.35, strength)
            image[:] = 0.45, 0.35, 0.25  # a plain table costs nothing to draw
            for mesh, pose in list(zip(self.meshes, poses))[board::-1]:
                surface = draw(mesh, to_camera @ pose, self.K, self.size)
                image = np.where(surface.mask[..., None], surface.shaded(light), image)
        image = cv2.remap(image, self.lens[..., 0], self.lens[..., 1], cv2.INTER_CUBIC)
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 1.1))
        return (255 * (image + rng.normal(0, 0.01, image.shape))).clip(0, 255).round().astype(np.uint8)


def _sheet(picture: Array, size_mm: tuple[float, float], depth: float) -> Mesh:
    uv = np.array([[0, 1], [1, 1], [1, 0], [0, 0]], np.float32)
    vertices = BOARD.middle + np.c_[(uv - 0.5) * [1, -1] * size_mm, np.full(4, depth)]
    faces = np.array([[0, 2, 1], [0, 3, 2]], np.int32)
    return Mesh(vertices, faces, corner_normals(vertices, faces), None, uv, (picture,), np.zeros(2, np.int32))
