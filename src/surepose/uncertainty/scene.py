"""A PURSE and a reference pose, restated in the well-scaled frame that both solvers work in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, unit
from surepose.uncertainty.checks import finite_array, rigid_pose
from surepose.uncertainty.purse import Purse
from surepose.uncertainty.vectors import Vector


class Scene(NamedTuple):
    """A pose (R, t) puts keypoint k at R points[k] + t, and the reference has R = I.

    The camera is turned to face the sets, so that the PURSE is longest along z. Lengths are in `unit_mm`.
    """

    points: Array  # (K, 3) about their mean, the farthest at distance 1
    cones: Array  # (K, 3, 3): keypoint k is in its set where |cones[k, :2] X| <= cones[k, 2] X
    twins: Array  # (n, 4) quaternions: twin s of (R, t) is as far from the reference as R is from twins[s]
    levers: Array  # (n, 3): twin s has the measured point at R levers[s] + t
    target: Vector  # the measured point under the reference
    repeats: Array  # the twins after the first that leave every keypoint where it is
    point_moves: bool  # whether the levers differ
    unit_mm: float


def make_scene(purse: Purse, reference: Pose, point: ArrayLike) -> Scene:
    reference, point = rigid_pose("reference", reference), finite_array("point", point, 3)
    centre = purse.model_points.mean(0)
    unit_mm = float(np.linalg.norm(purse.model_points - centre, axis=1).max())
    to_view = _facing(purse)
    to_scene = to_view @ reference.R

    turns, shifts = purse.symmetries.transforms[:, :3, :3], purse.symmetries.transforms[:, :3, 3]
    moved = purse.model_points @ turns.swapaxes(1, 2) + shifts[:, None] - purse.model_points
    levers = (turns @ point + shifts - centre) @ to_scene.T / unit_mm
    depth_rows = np.broadcast_to([0.0, 0.0, 1.0], (len(purse.cones), 1, 3))
    return Scene(
        points=(purse.model_points - centre) @ to_scene.T / unit_mm,
        cones=np.concatenate([purse.cones, depth_rows], axis=1) @ to_view.T,
        twins=np.ascontiguousarray(
            Rotation.from_matrix(to_scene @ turns.swapaxes(1, 2) @ to_scene.T).as_quat()
        ),
        levers=levers,
        target=tuple(to_view @ reference.apply(point) / unit_mm),
        repeats=1 + np.flatnonzero(np.abs(moved[1:]).max((1, 2)) < 1e-12 * unit_mm),
        point_moves=bool(np.ptp(levers, axis=0).max() > 1e-12),
        unit_mm=unit_mm,
    )


def _facing(purse: Purse) -> Array:
    """The rotation to a camera that looks at the sets, the small ones above all."""
    rays = unit(np.linalg.solve(purse.K, np.c_[purse.sets.centres, np.ones(len(purse.cones))].T).T)
    weights = np.linalg.norm(purse.cones, axis=(1, 2)) + 1e-9
    forward = unit(weights @ rays)
    right = unit(np.cross([0.0, 1.0, 0.0], forward))
    return np.array([right, np.cross(forward, right), forward])
