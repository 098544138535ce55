"""How far an estimated pose is from a true one, as BOP measures it."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from surepose.geometry.poses import Array, Pose, angle_between, nearest_rotation, project
from surepose.mesh.symmetries import Symmetries

POINTS_AT_ONCE = 2_000_000


class PoseErrors(NamedTuple):
    """Each is the least over the truth's symmetric twins. `add_mm` is ADD-S for a symmetric object."""

    mssd_mm: float
    mspd_px: float
    add_mm: float
    projection_px: float
    rotation_deg: float
    translation_mm: float


def pose_errors(estimate: Pose, truth: Pose, vertices: Array, symmetries: Symmetries, K: Array) -> PoseErrors:
    rotations, translations = symmetries.twins(truth)
    estimated = estimate.apply(vertices)
    estimated_pixels = project(estimated, K)
    summaries = []
    for block in np.array_split(
        np.arange(len(rotations)), len(rotations) * len(vertices) // POINTS_AT_ONCE + 1
    ):
        true = vertices @ rotations[block].swapaxes(1, 2) + translations[block, None]
        mm = np.linalg.norm(true - estimated, axis=2)
        px = np.linalg.norm(project(true, K) - estimated_pixels, axis=2)
        summaries.append(np.c_[mm.max(1), px.max(1), mm.mean(1), px.mean(1)])
    mssd, mspd, add, projection = np.concatenate(summaries).min(0)
    if len(rotations) > 1:
        add = KDTree(estimated).query(truth.apply(vertices))[0].mean()
    centre = (vertices.min(0) + vertices.max(0)) / 2
    # Labelled rotations are not always orthonormal, which would hide degrees of error.
    rotation = angle_between(nearest_rotation(rotations), nearest_rotation(estimate.R)).min()
    translation = np.linalg.norm(rotations @ centre + translations - estimate.apply(centre), axis=1).min()
    return PoseErrors(*map(float, (mssd, mspd, add, projection, rotation, translation)))
