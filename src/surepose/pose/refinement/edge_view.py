"""A rendering's edges beside the photo's."""

from dataclasses import dataclass

import cv2
import numpy as np

from surepose.geometry.crops import CropCamera, Photo, aim_at, crop_camera_around, is_in_front
from surepose.geometry.poses import Array, Pose, project
from surepose.mesh.mesh import Mesh
from surepose.pose.refinement.edges import Edges, contrast_across, edges_of
from surepose.render.raster import Surface, draw

PADDING = 1.2
EDGES_PER_PIXEL = 2.5  # of the crop camera's side
MIN_EDGES = 12
SEARCHED, EXACT = 6, 0.7  # in sharp pixels: how far from an edge the photo is read, and what counts as on it
FAINT = 5.0  # the contrast, of 255, at which an edge counts half


@dataclass(frozen=True, eq=False)
class EdgeView:
    """A rendering's edges, and for each the peaks of contrast that the photo has across it."""

    crop_camera: CropCamera
    crop: Array
    surface: Surface
    edges: Edges
    pixel: float  # one sharp pixel, in the crop camera's
    offsets: Array  # (N, K) along each edge's normal
    strengths: Array  # (N, K) in [0, 1), and 0 where there is no peak

    def nearest(self, points: Array, reach: float) -> tuple[Array, Array]:
        """With the edges' `points` there in the crop camera's frame: how far across each edge its
        likeliest peak is, in the crop camera's pixels, and that peak's weight."""
        moved = project(points, self.crop_camera.K) - self.edges.pixels
        misses = self.offsets - (moved * self.edges.normals).sum(1, keepdims=True).astype(np.float32)
        likelihoods = self.strengths * np.exp(-0.5 / (reach * self.pixel) ** 2 * misses**2)
        best = np.arange(len(misses)), likelihoods.argmax(1)
        return misses[best], likelihoods[best]

    def shown(self, pose: Pose) -> Array:
        """For each edge, how plainly the photo has it where `pose` puts it."""
        return self.nearest((self.crop_camera.from_camera @ pose).apply(self.edges.points), EXACT)[1]

    def clutter(self) -> float:
        soft = cv2.GaussianBlur(self.crop, (0, 0), 0.7 * self.pixel)
        plain = self.surface.mask.astype(np.uint8)
        plain[self.edges.all_pixels[:, 1], self.edges.all_pixels[:, 0]] = 0
        inside = cv2.erode(plain, np.ones((2 * int(2.5 * self.pixel) + 1,) * 2, np.uint8)) > 0
        slopes = cv2.Sobel(soft, -1, 1, 0) ** 2 + cv2.Sobel(soft, -1, 0, 1) ** 2
        squares = cv2.cvtColor(slopes, cv2.COLOR_RGB2GRAY)[inside] * (self.pixel / 4) ** 2
        edge_area = 3 * self.pixel * len(self.edges.all_pixels)
        return float((squares / (squares + (2 * FAINT) ** 2)).sum() / edge_area)


def side_in_photo(photo: Photo, mesh: Mesh, pose: Pose) -> float:
    """Of an edge view's crop camera, in the photo's own pixels."""
    return photo.camera.K[0, 0] / _crop_camera(mesh, pose, 1).K[0, 0]


def _crop_camera(mesh: Mesh, pose: Pose, size: int) -> CropCamera:
    return crop_camera_around(pose.apply(mesh.hull), aim_at(pose.t), size, PADDING)


def edge_view(photo: Photo, mesh: Mesh, in_camera: Pose, size: int) -> EdgeView | None:
    """None where there is nothing to compare."""
    if not is_in_front(mesh.hull, in_camera):
        return None
    crop_camera = _crop_camera(mesh, in_camera, size)
    pose, focal = crop_camera.from_camera @ in_camera, crop_camera.K[0, 0]
    surface = draw(mesh, pose, crop_camera.K, (size, size))
    edges = edges_of(surface, pose.t[2] / focal, round(EDGES_PER_PIXEL * size))
    if len(edges.points) < MIN_EDGES:
        return None
    pixel = max(1.0, float(0.8 * focal / photo.camera.K[0, 0]))
    crop, farthest = photo.crop(crop_camera).astype(np.float32), 2 * SEARCHED
    offsets = np.arange(-farthest - 3, farthest + 4, dtype=np.float32) * (pixel / 2)
    contrast = contrast_across(crop, edges, offsets, gap=2)
    before, at, after = contrast[:, :-2], contrast[:, 1:-1], contrast[:, 2:]
    is_peak = (at > before) & (at >= after)
    to_summit = is_peak * (before - after) / np.minimum(before - 2 * at + after, -1e-6) * (pixel / 4)
    in_photo = photo.holds(photo.camera.pixels(in_camera.apply(edges.points)))[:, None]
    strengths = (is_peak & in_photo) * at**2 / (at**2 + FAINT**2)
    return EdgeView(crop_camera, crop, surface, edges, pixel, offsets[3:-3] + to_summit, strengths)
