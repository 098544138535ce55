"""The last step of a joint solve: the part's edges, laid onto those of all photos at once.

The refiner repeats its small errors from view to view, so more views do not average them out. In a label they
would also hide those very errors from the calibration. This step uses no network.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import Window, aim_at, window_around
from surepose.geometry.part import Part
from surepose.geometry.poses import Array, Pose, project
from surepose.pose.posed_photo import View, is_in_front
from surepose.render.raster import Surface, draw

ZOOM = 1.5  # pixels of the window to one of the photo
SIZES = (128, 512)
POINTS = 500  # in each view
REACH = 7  # pixels of the window, on each side of an edge
PULLS = (4.0, 3.0, 2.0, 2.0, 2.0)  # in each round, how far from its place an edge is still expected
FAINT = 1.5  # grey levels per pixel
CREASE_DEG = 30.0
SIZE_ERROR = 0.01
INDEPENDENT_POINTS = 25  # what one view's are worth, since neighbours share their errors
LEAST_GAP = 0.2


class Edges(NamedTuple):
    """One view's, in a window around the part."""

    from_world: Pose
    K: Array
    crop: Array
    points: Array  # (N, 3) on the model
    across: Array  # (N, 2) unit vectors


class Alignment(NamedTuple):
    """Changes are a turn, a shift and a change of size, in the world's frame."""

    pose: Pose
    size: float
    information: Array  # (7, 7)
    hessians: Array  # (views, 7, 7) and
    gradients: Array  # (views, 7): each view's normal equations in the last round


def aligned(
    views: Sequence[View], part: Part, start: Pose, covariance: Array, size: float | None = None
) -> Alignment:
    """A `size` is solved for as well. `covariance` holds the pose to `start` where edges say nothing."""
    prior = np.diag(np.full(7, SIZE_ERROR**-2 if size else 1e18))
    prior[:6, :6] = np.linalg.inv(covariance)
    pose, size, moved = start, size or 1.0, np.zeros(7)
    edges = [_edges_of(view, part, pose, size) for view in views]
    for pull in PULLS:
        hessians, gradients = map(np.array, zip(*(_equations(each, pose, size, pull) for each in edges)))
        information = hessians.sum(0) + prior
        moved += (change := np.linalg.solve(information, gradients.sum(0) - prior @ moved))
        pose = Pose(Rotation.from_rotvec(change[:3]).as_matrix() @ pose.R, pose.t + change[3:6])
        size += float(change[6])
    return Alignment(pose, size, information, hessians, gradients)


def _edges_of(view: View, part: Part, pose: Pose, size: float) -> Edges | None:
    seen = view.sees(pose, size)
    if not is_in_front(part, seen):
        return None
    window = window_around(seen.apply(part.hull), aim_at(seen.t), 1, 1.1)
    window = window.resized(int(np.clip(ZOOM * view.photo.camera.K[0, 0] / window.K[0, 0], *SIZES)))
    surface = draw(part.mesh, window.from_camera @ seen, window.K, (window.size, window.size))
    pixels, depths, across = _drawn_edges(surface, window)
    if not len(pixels):
        return None
    in_camera = window.rays(pixels) * depths[:, None]
    inside = view.photo.holds(view.photo.camera.pixels(in_camera))
    crop = cv2.GaussianBlur(view.photo.crop(window).astype(np.float32), (0, 0), 0.8)
    from_world = window.from_camera @ view.camera_pose.inverse
    return Edges(from_world, window.K, crop, seen.inverse.apply(in_camera)[inside], across[inside])


def _drawn_edges(surface: Surface, window: Window) -> tuple[Array, Array, Array]:
    """Points between pixels that differ in depth, slope or colour; their depths; directions across."""
    depth = np.where(surface.mask, surface.depth, 2 * surface.depth.max() + 1)
    pixel_mm = depth.min() / window.K[0, 0]
    pixels, depths = [], []
    for axis, (one, other) in enumerate([(np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])]):
        bent = np.einsum("yxi,yxi->yx", surface.normals[one], surface.normals[other])
        differ = (bent < np.cos(np.radians(CREASE_DEG))) | (np.abs(depth[one] - depth[other]) > 12 * pixel_mm)
        differ |= np.abs(surface.albedo[one] - surface.albedo[other]).sum(2) > 0.4
        differ &= surface.mask[one] | surface.mask[other]
        pixels.append(np.argwhere(differ)[:, ::-1] + np.eye(2)[axis] / 2)
        depths.append(np.minimum(depth[one], depth[other])[differ])
    everywhere = np.concatenate(pixels)
    chosen = np.arange(len(everywhere))[:: len(everywhere) // POINTS + 1]
    # An edge's neighbours lie along it. Near a corner or another edge they do not, and the point is dropped.
    offsets = everywhere - everywhere[chosen, None]
    offsets *= (np.abs(offsets) < REACH).all(2, keepdims=True)
    extents, directions = np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets)
    straight = extents[:, 0] < 0.03 * extents[:, 1]
    return everywhere[chosen[straight]], np.concatenate(depths)[chosen[straight]], directions[straight, :, 0]


def _equations(edges: Edges | None, pose: Pose, size: float, pull: float) -> tuple[Array, Array]:
    if not (edges and len(edges.points)):
        return np.zeros((7, 7)), np.zeros(7)
    turned = edges.points @ pose.R.T
    placed = edges.from_world.apply(size * turned + pose.t)
    gaps, weights = _gaps(edges, project(placed, edges.K), pull)
    slopes = np.c_[edges.across, -(edges.across * placed[:, :2]).sum(1) / placed[:, 2]]
    slopes = edges.K[0, 0] / placed[:, 2:] * slopes @ edges.from_world.R
    rows = np.c_[np.cross(size * turned, slopes), slopes, (turned * slopes).sum(1)]
    weights /= 1 + (2 * gaps / pull) ** 2
    variance = weights @ gaps**2 / (weights.sum() + 1e-9) + LEAST_GAP**2
    weighted = rows.T * weights * min(1, INDEPENDENT_POINTS / len(gaps)) / variance
    return weighted @ rows, weighted @ gaps


def _gaps(edges: Edges, pixels: Array, pull: float) -> tuple[Array, Array]:
    """How far across each edge the photo's is, and how plain that one is, from 0 to 1."""
    steps, along = np.arange(-REACH, REACH + 1), edges.across[:, ::-1] * [1, -1]
    lines = pixels[:, None] + steps[:, None] * edges.across[:, None]
    beside = [(lines + side * along[:, None]).astype(np.float32) for side in (-2, 0, 2)]
    profiles = np.mean([cv2.remap(edges.crop, at[..., 0], at[..., 1], cv2.INTER_LINEAR) for at in beside], 0)
    slopes = np.sqrt((np.diff(profiles, axis=1) ** 2).mean(2))
    before, middle, after = slopes[:, :-2], slopes[:, 1:-1], slopes[:, 2:]
    places = steps[1:-2] + 0.5 + (after - before) / np.maximum(4 * middle - 2 * before - 2 * after, 1e-6)
    plain = np.where((middle > before) & (middle >= after), middle**2 / (middle**2 + FAINT**2), 0)
    best = np.arange(len(pixels)), (plain * np.exp(-0.5 * (places / pull) ** 2)).argmax(1)
    return places[best].clip(-REACH, REACH), plain[best]
