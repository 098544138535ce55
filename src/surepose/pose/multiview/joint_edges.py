"""The last step of a joint solve: the part's edges, laid onto those of all photos at once.

The refiner repeats its small errors from view to view, so more views do not average them out. In a label they
would also hide those very errors from the calibration. This step uses no network.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.crops import is_in_front
from surepose.geometry.poses import Array, Pose
from surepose.mesh.part import Part
from surepose.pose.multiview.view import View
from surepose.pose.refinement.edge_view import EdgeView, edge_view, side_in_photo

ZOOM = 1.5  # pixels of the crop camera to one of the photo
SIZES = (128, 512)
REACHES = (3.3, 2.5, 1.7, 1.7, 1.7)  # in each round, how far from its place an edge is still expected
SIZE_ERROR = 0.01
INDEPENDENT_POINTS = 25  # what one view's are worth, since neighbours share their errors
LEAST_GAP = 0.2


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
    for reach in REACHES:
        equations = (_equations(view, own, pose, size, reach) for view, own in zip(views, edges))
        hessians, gradients = map(np.array, zip(*equations))
        information = hessians.sum(0) + prior
        moved += (change := np.linalg.solve(information, gradients.sum(0) - prior @ moved))
        pose = Pose(Rotation.from_rotvec(change[:3]).as_matrix() @ pose.R, pose.t + change[3:6])
        size += float(change[6])
    return Alignment(pose, size, information, hessians, gradients)


def _edges_of(view: View, part: Part, pose: Pose, size: float) -> EdgeView | None:
    if not is_in_front(part.hull, seen := view.sees(pose, size)):
        return None
    side = int(np.clip(ZOOM * side_in_photo(view.photo, part.mesh, seen), *SIZES))
    return edge_view(view.photo, part.mesh, seen, side)


def _equations(
    view: View, own: EdgeView | None, pose: Pose, size: float, reach: float
) -> tuple[Array, Array]:
    if not own:
        return np.zeros((7, 7)), np.zeros(7)
    from_world, across = own.crop_camera.from_camera @ view.camera_pose.inverse, own.edges.normals
    turned = own.edges.points @ pose.R.T
    placed = from_world.apply(size * turned + pose.t)
    gaps, weights = own.nearest(placed, reach)
    slopes = np.c_[across, -(across * placed[:, :2]).sum(1) / placed[:, 2]]
    slopes = own.crop_camera.K[0, 0] / placed[:, 2:] * slopes @ from_world.R
    rows = np.c_[np.cross(size * turned, slopes), slopes, (turned * slopes).sum(1)]
    weights = weights / (1 + (2 * gaps / reach / own.pixel) ** 2)
    variance = weights @ gaps**2 / (weights.sum() + 1e-9) + LEAST_GAP**2
    weighted = rows.T * weights * min(1, INDEPENDENT_POINTS / len(gaps)) / variance
    return weighted @ rows, weighted @ gaps
