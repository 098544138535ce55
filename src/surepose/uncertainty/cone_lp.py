"""A verified upper bound on a linear function of a small pose change that keeps keypoints near their cones.

The six unknowns x = (δ, τ) lie in a box about zero and put keypoint k at origin + arm_k + (J δ) × arm_k + τ.
The dual simplex method takes each cone's most violated tangent plane as it goes, so no polygon stands in
for an ellipse. Its multipliers are then checked against the planes alone: a simplex that stalls or rounds
badly gives a loose bound, never a wrong one.
"""

import math
from typing import NamedTuple

import numpy as np

from surepose.geometry.poses import Array
from surepose.uncertainty.vectors import Vector, add, compiled, cross, dot, norm, vector_at

UNKNOWNS = 6
ENTERING = UNKNOWNS  # the row of `planes` that is not in the basis
OFFSET, SLACK = UNKNOWNS, UNKNOWNS + 1  # columns of `planes` after the coefficients
MOST_PIVOTS = 120
ROUNDING = 1e-13  # relative to the terms of a sum, far more than float64 loses in a few dozen operations


class Program(NamedTuple):
    """The problem, its solution and the solver's working memory, allocated once for thousands of solves."""

    cones: Array  # (3 K, 3): rows u, v, w of each cone, which is hypot(u X, v X) <= w X
    arms: Array  # (K, 3)
    slacks: Array  # (K,) how far each keypoint may be outside its cone
    jacobian: Array  # (3, 3) J
    half_widths: Array  # (6,)
    objective: Array  # (6,)
    solution: Array  # (6,)
    planes: Array  # (7, 8): coefficients · x <= offset, and the slack that the offset includes
    multipliers: Array  # (7,)
    inverse: Array  # (6, 6) of the basis
    combination: Array  # (7,) of the basis rows that makes the entering row


def allocate(cones: Array) -> Program:
    count = len(cones)
    shapes = (count, 3), count, (3, 3), 6, 6, 6, (7, 8), 7, (6, 6), 7
    return Program(np.ascontiguousarray(cones).reshape(-1, 3), *(np.zeros(shape) for shape in shapes))


@compiled
def maximise(lp: Program, origin: Vector, tolerance: float, enough: float) -> float:
    """An upper bound on objective · x, or -inf if there is proof that no x is feasible.

    It stops once no keypoint is more than `tolerance` too far out, or the bound is under `enough`.
    """
    planes, inverse, multipliers, combination = lp.planes, lp.inverse, lp.multipliers, lp.combination
    x = lp.solution
    _start_at_best_corner(lp)
    for _ in range(MOST_PIVOTS):
        value = 0.0
        for j in range(UNKNOWNS):
            value += lp.objective[j] * x[j]
        if value < enough or not _find_violated_plane(lp, origin, tolerance):
            break

        excess, largest = -planes[ENTERING, OFFSET], 0.0
        for i in range(UNKNOWNS):
            excess += planes[ENTERING, i] * x[i]
            share = 0.0
            for j in range(UNKNOWNS):
                share += planes[ENTERING, j] * inverse[i, j]
            combination[i] = share
            largest = max(largest, abs(share))
        leaving, ratio = -1, math.inf
        for i in range(UNKNOWNS):
            if combination[i] > 1e-10 * largest and multipliers[i] < ratio * combination[i]:
                leaving, ratio = i, multipliers[i] / combination[i]
        if leaving < 0:
            for i in range(UNKNOWNS):
                combination[i] = -combination[i]
            combination[ENTERING] = 1.0
            if _certified_bound(lp, combination, 0.0) < 0:
                return -math.inf
            break

        for j in range(UNKNOWNS):
            inverse[leaving, j] /= combination[leaving]
            x[j] -= excess * inverse[leaving, j]
        for i in range(UNKNOWNS):
            if i != leaving:
                multipliers[i] = max(multipliers[i] - ratio * combination[i], 0.0)
                for j in range(UNKNOWNS):
                    inverse[i, j] -= combination[i] * inverse[leaving, j]
        multipliers[leaving] = ratio
        for j in range(SLACK + 1):
            planes[leaving, j] = planes[ENTERING, j]
    bound = _certified_bound(lp, multipliers, 1.0)
    return math.inf if math.isnan(bound) else bound


@compiled
def slack_cost(lp: Program) -> float:
    """About how much of the last bound is due to the slacks."""
    cost = 0.0
    for i in range(UNKNOWNS):
        cost += lp.multipliers[i] * lp.planes[i, SLACK]
    return cost


@compiled
def _start_at_best_corner(lp: Program) -> None:
    scale = 1e-100
    for j in range(UNKNOWNS):
        scale += abs(lp.objective[j]) * lp.half_widths[j]
    for i in range(UNKNOWNS):
        side = math.copysign(1.0, lp.objective[i])
        for j in range(UNKNOWNS):
            lp.planes[i, j] = lp.inverse[i, j] = side if i == j else 0.0
        lp.planes[i, OFFSET], lp.planes[i, SLACK] = lp.half_widths[i], 0.0
        lp.solution[i] = side * lp.half_widths[i]
        # The simplex method can cycle among multipliers that are exactly zero.
        lp.multipliers[i] = abs(lp.objective[i]) + 1e-9 * scale / lp.half_widths[i]


@compiled
def _find_violated_plane(lp: Program, origin: Vector, tolerance: float) -> bool:
    """Write the face of the box or tangent of a cone that the solution is farthest outside of."""
    x, jacobian = lp.solution, lp.jacobian
    step = x[0], x[1], x[2]
    turn = (
        dot(vector_at(jacobian, 0), step),
        dot(vector_at(jacobian, 1), step),
        dot(vector_at(jacobian, 2), step),
    )
    centre = add(origin, (x[3], x[4], x[5]), 1.0)
    worst, keypoint, normal, face = tolerance, -1, (0.0, 0.0, 0.0), -1
    for k in range(len(lp.arms)):
        arm = vector_at(lp.arms, k)
        point = add(add(centre, arm, 1.0), cross(turn, arm), 1.0)
        u, v, w = vector_at(lp.cones, 3 * k), vector_at(lp.cones, 3 * k + 1), vector_at(lp.cones, 3 * k + 2)
        along_u, along_v, depth = dot(u, point), dot(v, point), dot(w, point)
        squared = along_u * along_u + along_v * along_v
        if depth > 0 and squared <= depth * depth and lp.slacks[k] >= 0:
            continue
        radius = math.sqrt(squared) + 1e-100
        outward = add(add((-w[0], -w[1], -w[2]), u, along_u / radius), v, along_v / radius)
        violation = (radius - depth) / norm(outward) - lp.slacks[k]
        if violation > worst:
            worst, keypoint, normal = violation, k, outward
    for j in range(UNKNOWNS):
        violation = abs(x[j]) - lp.half_widths[j]
        if violation > worst:
            worst, face = violation, j

    planes = lp.planes
    if face >= 0:
        for j in range(UNKNOWNS):
            planes[ENTERING, j] = math.copysign(1.0, x[j]) if j == face else 0.0
        planes[ENTERING, OFFSET], planes[ENTERING, SLACK] = lp.half_widths[face], 0.0
    elif keypoint >= 0:
        arm, normal = vector_at(lp.arms, keypoint), add((0.0, 0.0, 0.0), normal, 1 / norm(normal))
        torque = cross(arm, normal)
        for j in range(3):
            planes[ENTERING, j] = dot(torque, (jacobian[0, j], jacobian[1, j], jacobian[2, j]))
            planes[ENTERING, 3 + j] = normal[j]
        planes[ENTERING, SLACK] = lp.slacks[keypoint]
        planes[ENTERING, OFFSET] = lp.slacks[keypoint] - dot(normal, add(origin, arm, 1.0))
    return face >= 0 or keypoint >= 0


@compiled
def _certified_bound(lp: Program, multipliers: Array, objective_share: float) -> float:
    """Weak duality for any multipliers >= 0: what they leave of the objective is bounded on the box."""
    bound = magnitude = 0.0
    for i in range(UNKNOWNS + 1):
        if multipliers[i] > 0:
            bound += multipliers[i] * lp.planes[i, OFFSET]
            magnitude += multipliers[i] * abs(lp.planes[i, OFFSET])
    for j in range(UNKNOWNS):
        left = objective_share * lp.objective[j]
        terms = abs(left)
        for i in range(UNKNOWNS + 1):
            if multipliers[i] > 0:
                left -= multipliers[i] * lp.planes[i, j]
                terms += multipliers[i] * abs(lp.planes[i, j])
        bound += abs(left) * lp.half_widths[j]
        magnitude += terms * lp.half_widths[j]
    return bound + ROUNDING * magnitude
