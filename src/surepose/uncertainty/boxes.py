"""Bounds on the error of the poses in one box of rotation vectors and translations.

A box is 12 numbers: its centre (v, t), then its half-widths. Within it exp(v + δ) y is linear in δ up to
|y| |δ|² / 2, so with that much slack a linear program bounds the error, and what it overshoots by falls
with the square of the box's size. A pose's error is that of its twin nearest the reference in rotation.
"""

import math

import numpy as np

from surepose.geometry.poses import Array
from surepose.uncertainty.cone_lp import UNKNOWNS, Program, maximise, slack_cost
from surepose.uncertainty.scene import Scene
from surepose.uncertainty.vectors import (
    Quaternion,
    Vector,
    add,
    compiled,
    cross,
    dot,
    exp,
    exp_jacobian,
    norm,
    overlap,
    quaternion_at,
    rotate,
    turn_between,
    vector_at,
)

ROTATION, TRANSLATION = 0, 1
MARGIN = 1e-10  # covers the rounding in setting a program up, relative to the lengths involved
FARTHEST = 1e6  # a set that reaches this many object radii counts as unbounded
TOLERANCE = 0.2  # solving more finely than this share of the slack gains little


@compiled
def enclose(scene: Scene, lp: Program, box: Array) -> bool:
    """Write a box that holds the whole PURSE, or return False if there is none."""
    # Whatever the rotation, t is within an arm's length of each cone. That set is convex and holds 0,
    # so if it stays clear of the far box's faces, it has no part beyond them.
    for k in range(len(scene.points)):
        lp.slacks[k] = norm(vector_at(scene.points, k)) + MARGIN
        lp.arms[k, 0] = lp.arms[k, 1] = lp.arms[k, 2] = 0.0
    for j in range(3):
        box[j], box[6 + j] = 0.0, math.pi + MARGIN
        lp.half_widths[j], lp.half_widths[3 + j] = 1.0, FARTHEST
    for axis in range(3, UNKNOWNS):
        low, high = _extent(lp, (0.0, 0.0, 0.0), axis, 1e-3)
        if max(-low, high) > FARTHEST / 2:
            return False
        box[axis], box[6 + axis] = (high + low) / 2, (high - low) / 2 + MARGIN * FARTHEST
    return True


@compiled
def shrink(scene: Scene, lp: Program, box: Array, axis: int) -> bool:
    """Cut from both ends of one side of the box what holds no pose. False if nothing is left."""
    slack = _linearise(scene, lp, box)
    low, high = _extent(lp, (box[3], box[4], box[5]), axis, TOLERANCE * slack)
    if low > high:
        return False
    box[axis] += (high + low) / 2
    box[6 + axis] = (high - low) / 2 + MARGIN * (1 + abs(box[axis]))
    return True


@compiled
def is_redundant(scene: Scene, box: Array, rotation_limit: float) -> bool:
    """Whether the box is past a known limit, or each of its poses is repeated nearer the reference."""
    v, radius = (box[0], box[1], box[2]), norm((box[6], box[7], box[8]))
    if (
        norm((max(abs(v[0]) - box[6], 0.0), max(abs(v[1]) - box[7], 0.0), max(abs(v[2]) - box[8], 0.0)))
        > math.pi
    ):
        return True
    q = exp(v)
    for repeat in scene.repeats:
        if _always_nearer(q, radius, quaternion_at(scene.twins, repeat), (0.0, 0.0, 0.0, 1.0)):
            return True
    if rotation_limit >= math.pi:
        return False
    nearest = quaternion_at(scene.twins, _nearest_twin(scene.twins, q))
    return norm(turn_between(nearest, q)) - radius > rotation_limit + MARGIN


@compiled
def bound_error(scene: Scene, lp: Program, box: Array, goal: int, enough: float) -> tuple[float, int, int]:
    """The most that a pose in the box is off (-inf if there is none), the axis to cut, and the LPs used."""
    slack = _linearise(scene, lp, box)
    q, radius = exp((box[0], box[1], box[2])), norm((box[6], box[7], box[8]))
    nearest = _nearest_twin(scene.twins, q)
    if goal == ROTATION or not scene.point_moves:
        bound, axis = _bound_for_twin(scene, lp, box, goal, nearest, 1e-12, slack, enough)
        return bound, axis, 1

    # Any twin that is nearest somewhere in the box counts. Those with like levers share a program.
    count = len(scene.twins)
    open_twins = np.empty(count, np.bool_)
    for twin in range(count):
        beaten = _always_nearer(
            q, radius, quaternion_at(scene.twins, nearest), quaternion_at(scene.twins, twin)
        )
        open_twins[twin] = not beaten
    worst, worst_axis, solves = -math.inf, 0, 0
    for turn in range(count):
        twin = (nearest + turn) % count
        if not open_twins[twin]:
            continue
        lever, scatter = vector_at(scene.levers, twin), 0.0
        for other in range(count):
            if open_twins[other]:
                apart = norm(add(vector_at(scene.levers, other), lever, -1.0))
                if apart <= radius * radius * (1 + norm(lever)):
                    open_twins[other], scatter = False, max(scatter, apart)
        bound, axis = _bound_for_twin(scene, lp, box, goal, twin, scatter, slack, enough)
        solves += 1
        if bound == -math.inf:
            break
        if bound > worst:
            worst, worst_axis = bound, axis
    return worst, worst_axis, solves


@compiled
def climb(scene: Scene, lp: Program, box: Array, goal: int, reached: Array) -> int:
    """Look near the box for a pose in the PURSE that is farther off than `reached`. Returns the LPs used."""
    around = box.copy()
    radius = min(norm((box[6], box[7], box[8])), 0.5)
    for stage in range(3):
        slack = _linearise(scene, lp, around)
        # First as loose as the bound, then with no slack, then far enough inside to be in the true set.
        for k in range(len(lp.slacks)):
            lp.slacks[k] = lp.slacks[k] * (1 - stage) - (TOLERANCE * slack if stage == 2 else 0.0)
        twin = _nearest_twin(scene.twins, exp((around[0], around[1], around[2])))
        _set_objective(scene, lp, around, goal, twin)
        if maximise(lp, (around[3], around[4], around[5]), TOLERANCE * slack, -math.inf) == -math.inf:
            return stage + 1
        radius /= 2 + stage
        for j in range(3):
            around[j] += lp.solution[j]
            around[3 + j] += lp.solution[3 + j]
            around[6 + j] = radius / math.sqrt(3)
        around[9] = around[10] = around[11] = norm((around[3], around[4], around[5])) / 4 + 1
        record(scene, (around[0], around[1], around[2]), (around[3], around[4], around[5]), reached)
    return 3


@compiled
def record(scene: Scene, v: Vector, t: Vector, reached: Array) -> None:
    """If the pose is in the PURSE, raise `reached` to its rotation and translation errors."""
    q = exp(v)
    for k in range(len(scene.points)):
        point, cone = add(t, rotate(q, vector_at(scene.points, k)), 1.0), scene.cones[k]
        off_axis = math.hypot(dot(vector_at(cone, 0), point), dot(vector_at(cone, 1), point))
        if not off_axis < dot(vector_at(cone, 2), point):
            return
    twin = _nearest_twin(scene.twins, q)
    offset = add(add(t, rotate(q, vector_at(scene.levers, twin)), 1.0), scene.target, -1.0)
    reached[ROTATION] = max(reached[ROTATION], norm(turn_between(quaternion_at(scene.twins, twin), q)))
    reached[TRANSLATION] = max(reached[TRANSLATION], norm(offset))


@compiled
def _bound_for_twin(
    scene: Scene, lp: Program, box: Array, goal: int, twin: int, scatter: float, slack: float, enough: float
) -> tuple[float, int]:
    constant, remainder = _set_objective(scene, lp, box, goal, twin)
    remainder += scatter
    linear_enough = (enough - remainder) ** 2 * (1 - 1e-6) - constant if enough > remainder else -math.inf
    linear = maximise(lp, (box[3], box[4], box[5]), TOLERANCE * slack, linear_enough)
    if linear == -math.inf:
        return -math.inf, 0
    length = math.sqrt(max(constant + linear, 0.0) + MARGIN * constant)

    axis = 0
    for j in range(1, 3):
        if box[6 + j] > box[6 + axis]:
            axis = j
    if goal == TRANSLATION:
        # Cut where most of the overshoot in the squared error comes from.
        swing = norm(vector_at(scene.levers, twin)) * norm((box[6], box[7], box[8]))
        from_rotation = (
            slack_cost(lp) + 2 * length * remainder + swing * (swing + norm((box[9], box[10], box[11])))
        )
        from_translation, largest, loosest = swing * norm((box[9], box[10], box[11])), -math.inf, 3
        for j in range(3, UNKNOWNS):
            overshoot = box[6 + j] ** 2 - lp.solution[j] ** 2
            from_translation += overshoot
            if overshoot + swing * box[6 + j] > largest:
                largest, loosest = overshoot + swing * box[6 + j], j
        if from_translation > from_rotation:
            axis = loosest
    return length + remainder + MARGIN, axis


@compiled
def _set_objective(scene: Scene, lp: Program, box: Array, goal: int, twin: int) -> tuple[float, float]:
    """Make the error at most sqrt(constant + objective · x) + remainder in the box, and return those two."""
    v, radius = (box[0], box[1], box[2]), norm((box[6], box[7], box[8]))
    q = exp(v)
    if goal == ROTATION:
        # exp never lengthens a path, so the angle is at most |error + J δ|, but for J changing along δ.
        error = turn_between(quaternion_at(scene.twins, twin), q)
        by_turn, by_shift, spread, remainder = error, (0.0, 0.0, 0.0), radius, radius * radius / 4
    else:
        lever = rotate(q, vector_at(scene.levers, twin))
        error = add(add((box[3], box[4], box[5]), lever, 1.0), scene.target, -1.0)
        by_turn, by_shift = cross(lever, error), error
        spread = norm((box[9], box[10], box[11])) + norm(lever) * radius
        remainder = norm(lever) * radius * radius / 2
    by_step = exp_jacobian((-v[0], -v[1], -v[2]), by_turn)
    for j in range(3):
        lp.objective[j], lp.objective[3 + j] = 2 * by_step[j], 2 * by_shift[j]
    return dot(error, error) + spread * spread, remainder


@compiled
def _linearise(scene: Scene, lp: Program, box: Array) -> float:
    """Set the program's constraints for the box. Returns the slack of the farthest keypoint."""
    v = box[0], box[1], box[2]
    q, slack = exp(v), (box[6] ** 2 + box[7] ** 2 + box[8] ** 2) / 2
    margin = MARGIN * (1 + norm((box[3], box[4], box[5])) + norm((box[9], box[10], box[11])))
    for k in range(len(scene.points)):
        arm = rotate(q, vector_at(scene.points, k))
        lp.arms[k, 0], lp.arms[k, 1], lp.arms[k, 2] = arm
        lp.slacks[k] = norm(arm) * slack + margin
    for j in range(3):
        column = exp_jacobian(v, (1.0 * (j == 0), 1.0 * (j == 1), 1.0 * (j == 2)))
        lp.jacobian[0, j], lp.jacobian[1, j], lp.jacobian[2, j] = column
        lp.half_widths[j], lp.half_widths[3 + j] = box[6 + j], box[9 + j]
    return slack + margin


@compiled
def _extent(lp: Program, origin: Vector, axis: int, tolerance: float) -> tuple[float, float]:
    for j in range(UNKNOWNS):
        lp.objective[j] = 1.0 if j == axis else 0.0
    high = min(maximise(lp, origin, tolerance, -math.inf), lp.half_widths[axis])
    lp.objective[axis] = -1.0
    return -min(maximise(lp, origin, tolerance, -math.inf), lp.half_widths[axis]), high


@compiled
def _nearest_twin(twins: Array, q: Quaternion) -> int:
    nearest, most = 0, -1.0
    for twin in range(len(twins)):
        closeness = abs(overlap(quaternion_at(twins, twin), q))
        if closeness > most:
            nearest, most = twin, closeness
    return nearest


@compiled
def _always_nearer(q: Quaternion, radius: float, winner: Quaternion, loser: Quaternion) -> bool:
    """Whether every rotation within `radius` of `q` is strictly nearer to `winner` than to `loser`."""
    lead, between = overlap(q, winner), overlap(winner, loser)
    if lead < 0:
        lead, between = -lead, -between
    for sign in (1.0, -1.0):
        # A quaternion moves by at most half the angle.
        ahead = lead - sign * overlap(q, loser) - MARGIN
        if ahead <= 0 or ahead * ahead <= (2 - 2 * sign * between + 1e-14) * radius * radius / 4:
            return False
    return True
