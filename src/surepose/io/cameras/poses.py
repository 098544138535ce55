"""A camera's pose in the robot's frame, as a matrix or as a quaternion and a position."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.errors import InputError
from surepose.geometry.poses import Array, Pose, nearest_rotation
from surepose.io.cameras.fields import as_matrix, plain_fields
from surepose.io.documents import read_document

ROUNDING = 5e-3  # a rotation typed to three decimals passes


def read_pose(path: Path) -> Pose:
    """The camera's pose in the robot's frame: it maps camera points to robot points, in mm."""
    return pose_from(read_document(path), str(path))


def pose_from(document: Any, path: str) -> Pose:
    fields = plain_fields(document, f"{path}: the pose")
    rotations, shifts = [], []
    if "r" in fields:
        rotations.append(as_matrix(fields["r"], f"{path}: `R`", 9).reshape(3, 3))
    for order in ("xyzw", "wxyz"):
        if f"quaternion{order}" in fields:
            rotations.append(
                _quaternion(fields[f"quaternion{order}"], order, f"{path}: `quaternion_{order}`")
            )
    for unit, mm in (("mm", 1.0), ("m", 1000.0)):
        for name in ("t", "position"):
            if name + unit in fields:
                shifts.append(mm * as_matrix(fields[name + unit], f"{path}: `{name}_{unit}`", 3))
        if f"matrix{unit}" in fields:
            matrix = as_matrix(fields[f"matrix{unit}"], f"{path}: `matrix_{unit}`", 16).reshape(4, 4)
            if not np.allclose(matrix[3], [0, 0, 0, 1]):
                raise InputError(
                    f"{path}: the last row of `matrix_{unit}` must be 0, 0, 0, 1. Write it by rows."
                )
            rotations.append(matrix[:3, :3])
            shifts.append(mm * matrix[:3, 3])
    if not (rotations and shifts):
        raise InputError(
            f"{path}: has no {'position with its unit in the key' if rotations else 'rotation'}. "
            "Give `R` and `t_mm`, or `matrix_mm`, or `matrix_m`, or `quaternion_xyzw` and `position_m`."
        )
    if np.ptp(rotations, axis=0).max() > ROUNDING or np.ptp(shifts, axis=0).max() > 0.5:
        raise InputError(f"{path}: gives the pose twice, with different values. Keep one.")
    R = rotations[0]
    if np.abs(R @ R.T - np.eye(3)).max() > ROUNDING:
        raise InputError(
            f"{path}: the matrix is not a rotation: its rows must be unit vectors at right angles."
        )
    if np.linalg.det(R) < 0:
        raise InputError(f"{path}: the matrix is a reflection, not a rotation. Check the signs of its axes.")
    return Pose(nearest_rotation(R), shifts[0])


def _quaternion(value: Any, order: str, where: str) -> Array:
    numbers = as_matrix(value, where, 4)
    if abs((length := np.linalg.norm(numbers)) - 1) > ROUNDING:
        raise InputError(f"{where} has length {length:.4g}, but a rotation's has length 1. Check its values.")
    return Rotation.from_quat([numbers[order.index(letter)] for letter in "xyzw"]).as_matrix()
