"""A pose's rendering beside the photo, at about the photo's own resolution: what every cue is read from."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from surepose.geometry.crops import Photo, is_in_front
from surepose.geometry.poses import Array, Pose
from surepose.mesh.mesh import Mesh
from surepose.pose.refinement.edge_view import FAINT, EdgeView, edge_view, side_in_photo

ZOOM, SIZES = 1.25, (80, 192)  # pixels of the crop to one of the photo, and the crop's least and largest side
NEAR = 1.2  # in sharp pixels: how far from its place an edge still counts as shown
LEAST_FAINT = 2.5  # of 255: on a surface without noise, an edge of this contrast counts half


@dataclass(frozen=True, eq=False)
class Comparison:
    view: EdgeView
    in_photo: Array  # for each edge, whether it is clear of the photo's border, which is an edge of nothing

    @property
    def size(self) -> int:
        return self.view.crop_camera.size

    @cached_property
    def mask(self) -> Array:
        return self.view.surface.mask.astype(np.uint8)

    @cached_property
    def depth_inside(self) -> Array:
        """Each pixel's distance from the nearest one off the part, in sharp pixels."""
        return cv2.distanceTransform(self.mask, cv2.DIST_L2, 3) / self.view.pixel

    @cached_property
    def distance_outside(self) -> Array:
        return cv2.distanceTransform(1 - self.mask, cv2.DIST_L2, 3) / self.view.pixel

    @cached_property
    def edge_distance(self) -> Array:
        """From the nearest of the mesh's edges, in sharp pixels."""
        plain = np.ones_like(self.mask)
        plain[self.view.edges.all_pixels[:, 1], self.view.edges.all_pixels[:, 0]] = 0
        return cv2.distanceTransform(plain, cv2.DIST_L2, 3) / self.view.pixel

    @cached_property
    def outline_distance(self) -> Array:
        """As `depth_inside`, with the holes filled."""
        outlines = cv2.findContours(self.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        filled = cv2.drawContours(self.mask.copy(), outlines, -1, [1], cv2.FILLED)
        return cv2.distanceTransform(filled, cv2.DIST_L2, 3) / self.view.pixel

    @cached_property
    def soft(self) -> Array:
        return cv2.GaussianBlur(self.view.crop, (0, 0), 0.7 * self.view.pixel)

    @cached_property
    def structure(self) -> Array:
        """(size, size, 3): the xx, xy and yy of the photo's structure tensor, in squared contrast."""
        dx, dy = (cv2.Sobel(self.soft, -1, k, 1 - k, scale=self.view.pixel / 3) for k in (1, 0))
        mean = np.full((1, 3), 1 / 3)
        return cv2.merge([cv2.transform(product, mean) for product in (dx * dx, dx * dy, dy * dy)])

    @cached_property
    def contrast(self) -> Array:
        return np.sqrt(self.structure[..., 0] + self.structure[..., 2])

    @cached_property
    def faint(self) -> float:
        """The contrast that only just stands out from the grain of the part's surface."""
        return float(np.clip(2.5 * quantile(self.contrast[self.mask > 0], 0.25), LEAST_FAINT, 2 * FAINT))

    def crossing(self, places: Array, normals: Array) -> Array:
        """From 0 to 1: how squarely the photo's gradient at (N, 2) `places` runs along `normals`."""
        xx, xy, yy = sampled(self.structure, places).T
        x, y = normals.T
        return np.clip(2 * (xx * x * x + 2 * xy * x * y + yy * y * y) / (xx + yy + 1e-3) - 1, 0, 1)

    def shown_at(self, offset: float, reach: float = NEAR) -> Array:
        """For each edge, how plainly the photo has one of its direction, `offset` beside it."""
        view = self.view
        misses = view.offsets / view.pixel - offset
        likelihoods = self._strengths * np.exp(-0.5 / reach**2 * misses**2)
        best = np.arange(len(misses)), likelihoods.argmax(1)
        places = view.edges.places + view.offsets[best][:, None] * view.edges.normals
        return likelihoods[best] * self.crossing(places, view.edges.normals)

    @cached_property
    def shown(self) -> Array:
        return self.shown_at(0)

    @cached_property
    def _strengths(self) -> Array:
        """The view's, with this surface's own `faint`."""
        strengths = self.view.strengths * self.in_photo[:, None]
        return strengths / (strengths + (1 - strengths) * (self.faint / FAINT) ** 2)


def compared(photo: Photo, mesh: Mesh, pose: Pose) -> Comparison | None:
    """None where there is nothing to compare."""
    if not is_in_front(mesh.hull, pose):
        return None
    view = edge_view(photo, mesh, pose, int(np.clip(ZOOM * side_in_photo(photo, mesh, pose), *SIZES)))
    if not view:
        return None
    pixels = photo.camera.pixels(pose.apply(view.edges.points))
    margin = 3 * max(1, photo.camera.K[0, 0] / view.crop_camera.K[0, 0])
    return Comparison(view, photo.holds(pixels - margin) & photo.holds(pixels + margin))


def sampled(image: Array, places: Array) -> Array:
    """At (N, 2) `places`, interpolated."""
    grid = places.astype(np.float32)[None]
    return cv2.remap(image, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]  # type: ignore[call-overload]


def quantile(values: Array, share: float) -> float:
    """The nearest rank, which is far quicker than numpy's; 0 for no values."""
    rank = int(share * len(values))
    return float(np.partition(values, rank)[rank]) if len(values) else 0.0


def shrunk_mean(values: Array, prior: float = 0.5, weight: float = 2.0) -> float:
    """A few values prove little, and none prove nothing."""
    return float((values.sum() + prior * weight) / (len(values) + weight))
