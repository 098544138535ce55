"""Rigid transforms. A pose maps model points to an OpenCV camera, in mm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Pose:
    R: Array
    t: Array

    @staticmethod
    def from_matrix(matrix: Array) -> "Pose":
        return Pose(matrix[:3, :3], matrix[:3, 3])

    @staticmethod
    def shift(t: Array) -> "Pose":
        return Pose(np.eye(3), t)

    @property
    def matrix(self) -> Array:
        return np.vstack([np.c_[self.R, self.t], [0, 0, 0, 1]])

    @property
    def inverse(self) -> "Pose":
        return Pose(self.R.T, -self.R.T @ self.t)

    def __matmul__(self, first: "Pose") -> "Pose":
        return Pose(self.R @ first.R, self.R @ first.t + self.t)

    def apply(self, points: Array) -> Array:
        return points @ self.R.T + self.t


def nearest_rotation(matrices: Array) -> Array:
    """Project (..., 3, 3) matrices onto SO(3)."""
    u, _, vt = np.linalg.svd(matrices)
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def angle_between(a: Array, b: Array) -> Array:
    """Geodesic distance of (..., 3, 3) rotations in degrees, by the chord, which is exact near zero."""
    chord = np.linalg.norm(a - b, axis=(-2, -1))
    return np.degrees(2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1)))


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def project(points: Array, K: Array) -> Array:
    """Pinhole pixels (..., 2) of camera-frame points (..., 3). Pixel centres sit at integers."""
    homogeneous = points @ K.T
    return homogeneous[..., :2] / homogeneous[..., 2:]


def motion_covariances(covariance: Array, offsets: Array) -> Array:
    """(N, 3, 3) for the points with R Y = `offsets`, from the (6, 6) of a rotation vector and t."""
    by_rotation = np.cross(np.eye(3), offsets[:, None]).swapaxes(1, 2)
    jacobians = np.concatenate([by_rotation, np.broadcast_to(np.eye(3), by_rotation.shape)], 2)
    return jacobians @ covariance @ jacobians.swapaxes(1, 2)


def turned_covariance(covariance: Array, R: Array) -> Array:
    """The (6, 6) of a rotation vector and t, in the frame that `R` leads to."""
    both = np.zeros((6, 6))
    both[:3, :3] = both[3:, 3:] = R
    return both @ covariance @ both.T
