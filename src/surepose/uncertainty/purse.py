"""The pose uncertainty set (PURSE): every pose that puts each keypoint in its set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from surepose.errors import InputError
from surepose.geometry.poses import Array, Pose
from surepose.mesh.symmetries import Symmetries
from surepose.uncertainty.checks import camera_matrix, finite_array
from surepose.uncertainty.keypoints import KeypointSets

Status = Literal["ok", "empty", "unbounded", "undecided", "solver_failed"]


class Purse:
    """With s = [vec(R); t], columns stacked, a pose fits if sᵀ A[k] s <= 0 and b[k] s > 0 for all k.

    A pose is in the set if one of its symmetric twins fits.
    """

    def __init__(
        self, model_points: ArrayLike, K: ArrayLike, sets: KeypointSets, symmetries: Symmetries | None = None
    ) -> None:
        self.model_points = finite_array("model_points", model_points, len(sets.centres), 3)
        if len(self.model_points) < 3 or not np.ptp(self.model_points, axis=0).any():
            raise InputError("model_points must be at least 3 keypoints, and not all in one place.")
        self.K = camera_matrix(K)
        self.sets = sets
        self.symmetries = symmetries or Symmetries()

    @cached_property
    def cones(self) -> Array:
        """(K, 2, 3): keypoint k is in its set at the camera points X where |cones[k] X| <= X_z."""
        values, vectors = np.linalg.eigh(self.sets.shapes)
        roots = np.sqrt(np.maximum(values, 0))[:, :, None] * vectors.swapaxes(1, 2)
        return roots @ (self.K[:2] - self.sets.centres[:, :, None] * self.K[2])

    @cached_property
    def A(self) -> Array:
        """(K, 12, 12)."""
        offsets = self.cones @ self._camera_points
        return offsets.swapaxes(1, 2) @ offsets - self.b[:, :, None] * self.b[:, None]

    @cached_property
    def b(self) -> Array:
        """(K, 12): b[k] s is the depth of keypoint k."""
        return self._camera_points[:, 2]

    @cached_property
    def _camera_points(self) -> Array:
        """(K, 3, 12): the maps from s to R Y + t."""
        return np.array([np.kron([*point, 1], np.eye(3)) for point in self.model_points])

    def fits(self, rotations: Array, translations: Array) -> Array:
        """Which of the poses (..., 3, 3) and (..., 3) put the keypoints in their sets, twins aside."""
        camera_points = self.model_points @ rotations.swapaxes(-1, -2) + translations[..., None, :]
        return self.sets.worst_level(camera_points, self.K) <= 1

    def contains(self, pose: Pose) -> bool:
        return bool(self.fits(*self.symmetries.twins(pose)).any())

    def contains_each(self, rotations: Array, translations: Array) -> Array:
        """`contains` for the poses (..., 3, 3) and (..., 3)."""
        inside = np.zeros(translations.shape[:-1], bool)
        for twin in self.symmetries.transforms:
            inside |= self.fits(rotations @ twin[:3, :3], rotations @ twin[:3, 3] + translations)
        return inside


@dataclass(frozen=True)
class WorstCase:
    """Every pose in the PURSE has one twin within both limits. They are infinite unless `status` is ok.

    A gap is limit / reached - 1, where `reached` is the error of the worst pose found in the set, so the
    limit is at most that share too large. It is infinite if no pose was found.
    """

    status: Status
    rotation_deg: float = np.inf
    translation_mm: float = np.inf
    rotation_gap: float = np.inf
    translation_gap: float = np.inf


def relative_gap(limit: float, reached: float) -> float:
    return float(max(limit / reached - 1, 0)) if reached > 0 else np.inf
