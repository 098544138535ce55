"""Checks on the arrays that users hand in."""

import numpy as np
from numpy.typing import ArrayLike

from surepose.errors import InputError
from surepose.geometry.poses import Array, Pose, nearest_rotation


def finite_array(name: str, values: ArrayLike, *shape: int | None) -> Array:
    """`values` as float64, refused unless finite and of `shape`, where None stands for any length."""
    array = np.array(values, float)
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape)):
        wanted = ", ".join("n" if length is None else str(length) for length in shape)
        raise InputError(f"{name} has shape {array.shape}, but must have shape ({wanted}).")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity, but must be finite.")
    return array


def symmetric_matrices(name: str, values: ArrayLike, count: int) -> Array:
    matrices = finite_array(name, values, count, 2, 2)
    if (np.abs(matrices[:, 0, 1] - matrices[:, 1, 0]) > 1e-4 * np.abs(matrices).max((1, 2), initial=0)).any():
        raise InputError(f"{name} must be symmetric 2x2 matrices.")
    return (matrices + matrices.swapaxes(1, 2)) / 2


def camera_matrix(values: ArrayLike) -> Array:
    K = finite_array("K", values, 3, 3)
    if K[2].tolist() != [0, 0, 1] or K[0, 0] <= 0 or K[1, 1] <= 0:
        raise InputError("K must be a camera matrix [[fx, s, cx], [0, fy, cy], [0, 0, 1]] with fx, fy > 0.")
    return K


def rigid_pose(name: str, pose: Pose) -> Pose:
    """`pose` with its rotation made exact, since rotations read from files are rounded."""
    R = finite_array(f"{name}.R", pose.R, 3, 3)
    exact = nearest_rotation(R)
    if np.abs(exact - R).max() > 0.1:
        raise InputError(f"{name}.R is not a rotation matrix.")
    return Pose(exact, finite_array(f"{name}.t", pose.t, 3))
