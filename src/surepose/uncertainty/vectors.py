"""Vectors and unit quaternions (x, y, z, w) as tuples, which compiled code keeps off the heap."""

import math

from numba import njit

from surepose.geometry.poses import Array

Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

compiled = njit(cache=True, nogil=True, error_model="numpy")


@compiled
def vector_at(rows: Array, row: int) -> Vector:
    return rows[row, 0], rows[row, 1], rows[row, 2]


@compiled
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def norm(a: Vector) -> float:
    return math.sqrt(a[0] * a[0] + a[1] * a[1] + a[2] * a[2])


@compiled
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def add(a: Vector, b: Vector, times: float) -> Vector:
    """a + times * b."""
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@compiled
def exp(v: Vector) -> Quaternion:
    """The rotation whose rotation vector is `v`."""
    angle = max(norm(v), 1e-100)
    scale = math.sin(angle / 2) / angle
    return scale * v[0], scale * v[1], scale * v[2], math.cos(angle / 2)


@compiled
def exp_jacobian(v: Vector, step: Vector) -> Vector:
    """J step, where exp(v + step) is exp(J step) exp(v) to first order. Negating `v` transposes J."""
    angle = max(norm(v), 1e-20)
    once = cross(v, step)
    turned = add(step, once, 2 * (math.sin(angle / 2) / angle) ** 2)
    return add(turned, cross(v, once), (angle - math.sin(angle)) / angle**3)


@compiled
def rotate(q: Quaternion, point: Vector) -> Vector:
    axis = q[0], q[1], q[2]
    once = cross(axis, point)
    return add(add(point, once, 2 * q[3]), cross(axis, once), 2.0)


@compiled
def quaternion_at(rows: Array, row: int) -> Quaternion:
    return rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3]


@compiled
def overlap(p: Quaternion, q: Quaternion) -> float:
    """The cosine of half the angle between two rotations, up to sign."""
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2] + p[3] * q[3]


@compiled
def turn_between(start: Quaternion, end: Quaternion) -> Vector:
    """The shortest v for which exp(v) start = end."""
    a, b = (start[0], start[1], start[2]), (end[0], end[1], end[2])
    axis, cosine = add(add(cross(a, b), b, start[3]), a, -end[3]), overlap(start, end)
    sine = max(norm(axis), 1e-100)
    return add((0.0, 0.0, 0.0), axis, math.copysign(2 * math.atan2(sine, abs(cosine)) / sine, cosine))
