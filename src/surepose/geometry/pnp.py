"""Robust, weighted PnP from a nearby pose."""

import numba
import numpy as np

from surepose.geometry.poses import Array, Pose

STEPS = 5


def fit_pose(start: Pose, points: Array, seen: Array, spread: Array) -> tuple[Pose, Array]:
    """Gauss-Newton with Cauchy weights. `seen` and `spread` (N, 2) are in the plane z = 1.

    Also gives the covariance of a rotation vector about the model's origin and of t, both in the camera's
    frame. It is that of one match, not of N: dense matches share most of their errors.
    """
    lines = np.zeros((len(points), 2, 3))
    lines[:, 0, 0] = lines[:, 1, 1] = 1
    lines[..., 2] = -seen
    pose, hessian = fit_to_lines(start, points, lines / spread[..., None], np.zeros((6, 6)))
    return pose, np.linalg.inv(hessian) * len(points)


def fit_to_lines(start: Pose, points: Array, lines: Array, stiffness: Array) -> tuple[Pose, Array]:
    """The pose that puts each point on its `lines` (N, L, 3), and the Hessian there.

    A line's product with (x / z, y / z, 1) is an error in units of its spread. `stiffness` is the inverse
    covariance with which the pose is held at `start`.
    """
    R, t, hessian = _descend(*map(np.ascontiguousarray, (start.R, start.t, points, lines, stiffness)))
    return Pose(R, t), hessian


@numba.njit(cache=True, error_model="numpy")
def _descend(R: Array, t: Array, points: Array, lines: Array, stiffness: Array) -> tuple[Array, Array, Array]:
    moved = np.zeros(6)
    for step in range(STEPS):
        hessian, gradient = _normal_equations(R, t, points, lines, step > 0)
        for i in range(6):
            gradient[i] += (stiffness[i] * moved).sum()
            hessian[i] += stiffness[i]
            hessian[i, i] += 1e-9 * hessian[i, i] + 1e-12
        if not np.isfinite(hessian.sum() + gradient.sum()):
            return R, t, np.eye(6) * np.nan
        delta = -np.linalg.solve(hessian, gradient)
        R, t, moved = _turned(R, delta[:3]), t + delta[3:], moved + delta
    return R, t, hessian


@numba.njit(cache=True)
def _turned(R: Array, vector: Array) -> Array:
    """Rodrigues' formula."""
    x, y, z = vector
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    turns = np.sqrt(x * x + y * y + z * z) / np.pi
    return (np.eye(3) + np.sinc(turns) * cross + np.sinc(turns / 2) ** 2 / 2 * (cross @ cross)) @ R


@numba.njit(cache=True, fastmath={"reassoc", "contract"}, error_model="numpy")
def _normal_equations(R: Array, t: Array, points: Array, lines: Array, robust: bool) -> tuple[Array, Array]:
    hessian, gradient = np.zeros((6, 6)), np.zeros(6)
    for n in range(len(points)):
        x = R[0, 0] * points[n, 0] + R[0, 1] * points[n, 1] + R[0, 2] * points[n, 2]
        y = R[1, 0] * points[n, 0] + R[1, 1] * points[n, 1] + R[1, 2] * points[n, 2]
        z = R[2, 0] * points[n, 0] + R[2, 1] * points[n, 1] + R[2, 2] * points[n, 2]
        nearness = 1 / (z + t[2])
        for line in range(lines.shape[1]):
            dx, dy = lines[n, line, 0] * nearness, lines[n, line, 1] * nearness
            along = dx * (x + t[0]) + dy * (y + t[1])
            error, dz = along + lines[n, line, 2], -along * nearness
            row = (y * dz - z * dy, z * dx - x * dz, x * dy - y * dx, dx, dy, dz)
            weight = 1 / (1 + robust * error**2 / 4)
            for i in range(6):
                gradient[i] += weight * row[i] * error
                for j in range(6):
                    hessian[i, j] += weight * row[i] * row[j]
    return hessian, gradient
