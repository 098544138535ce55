"""Robust, weighted PnP from a nearby pose."""

import numba
import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose

STEPS = 5


def fit_pose(start: Pose, points: Array, seen: Array, spread: Array) -> tuple[Pose, Array]:
    """Gauss-Newton with Cauchy weights. `seen` and `spread` (N, 2) are in the plane z = 1.

    Also gives the covariance of a rotation vector about the model's origin and of t, both in the camera's
    frame. It is that of one match, not of N: dense matches share most of their errors.
    """
    R, t = start.R, start.t
    for step in range(STEPS):
        hessian, gradient = _normal_equations(points @ R.T, t, seen, spread, step > 0)
        hessian += np.diag(1e-9 * np.diag(hessian) + 1e-12)
        delta = -np.linalg.solve(hessian, gradient)
        R, t = Rotation.from_rotvec(delta[:3]).as_matrix() @ R, t + delta[3:]
    return Pose(R, t), np.linalg.inv(hessian) * len(points)


@numba.njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _normal_equations(
    turned: Array, t: Array, seen: Array, spread: Array, robust: bool
) -> tuple[Array, Array]:
    hessian, gradient = np.zeros((6, 6)), np.zeros(6)
    for n in range(len(turned)):
        x, y, z = turned[n, 0], turned[n, 1], turned[n, 2]
        nearness = 1 / (z + t[2])
        for axis in range(2):
            projected = (turned[n, axis] + t[axis]) * nearness
            dx, dy, dz = nearness * (axis == 0), nearness * (axis == 1), -projected * nearness
            row = (y * dz - z * dy, z * dx - x * dz, x * dy - y * dx, dx, dy, dz)
            error = projected - seen[n, axis]
            weight = 1 / (spread[n, axis] ** 2 + robust * error**2 / 4)
            for i in range(6):
                gradient[i] += weight * row[i] * error
                for j in range(6):
                    hessian[i, j] += weight * row[i] * row[j]
    return hessian, gradient
