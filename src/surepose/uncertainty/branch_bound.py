"""Worst-case rotation and translation errors over a PURSE, by branch and bound."""

import heapq
import math

import numpy as np
from numpy.typing import ArrayLike

from surepose.errors import InputError
from surepose.geometry.poses import Array, Pose
from surepose.uncertainty.boxes import (
    ROTATION,
    TRANSLATION,
    bound_error,
    climb,
    enclose,
    is_redundant,
    record,
    shrink,
)
from surepose.uncertainty.cone_lp import Program, allocate
from surepose.uncertainty.purse import Purse, WorstCase, relative_gap
from surepose.uncertainty.scene import Scene, make_scene
from surepose.uncertainty.vectors import compiled

BOXES_PER_CLIMB = 24
WORTHWHILE_SHRINK = 0.75


def worst_case(
    purse: Purse, reference: Pose, point: ArrayLike = (0, 0, 0), gap: float = 0.04, max_steps: int = 20_000
) -> WorstCase:
    """Limits that one twin of every pose in `purse` meets at once.

    That twin is within `rotation_deg` of `reference`, and puts the model's `point` within `translation_mm`
    of where `reference` puts it. Each search ends when its limit is at most 1 + `gap` times the error of a
    pose in the set, or after `max_steps` linear programs, which leaves a larger limit that still holds.
    """
    if not 0 <= gap < math.inf or max_steps < 1:
        raise InputError(f"gap is {gap} and max_steps is {max_steps}, but they must be at least 0 and 1.")
    scene = make_scene(purse, reference, point)
    lp, root, reached = allocate(scene.cones), np.empty(12), np.zeros(2)
    if not enclose(scene, lp, root):
        return WorstCase("unbounded")
    # The reference is usually in the set or close to it, and a first pose lets even a short search answer.
    record(scene, (0.0, 0.0, 0.0), tuple(scene.target - scene.levers[0]), reached)
    climb(scene, lp, np.r_[root[:6], 0.1, 0.1, 0.1, root[9:]], TRANSLATION, reached)

    # A box is dropped unseen when it is past this limit, so the translation search gains from going second.
    angle = _search(scene, lp, root, ROTATION, math.pi, float(gap), int(max_steps), reached)
    if angle == -math.inf:
        return WorstCase("empty")
    distance = _search(scene, lp, root, TRANSLATION, angle, float(gap), int(max_steps), reached)
    if distance == -math.inf:
        return WorstCase("empty")
    if not reached.any() or distance == math.inf:
        return WorstCase("undecided")  # the set may be empty, and then small limits would mislead
    gaps = relative_gap(angle, reached[ROTATION]), relative_gap(distance, reached[TRANSLATION])
    return WorstCase("ok", math.degrees(angle), distance * scene.unit_mm, *gaps)


@compiled
def _search(
    scene: Scene,
    lp: Program,
    root: Array,
    goal: int,
    rotation_limit: float,
    gap: float,
    max_steps: int,
    reached: Array,
) -> float:
    """Keep cutting the box with the largest bound. Returns the largest left, or -inf if no box is."""
    ceiling = math.pi if goal == ROTATION else math.inf
    boxes, axes = np.empty((max_steps + 3, 12)), np.zeros(max_steps + 3, np.int64)
    box = root.copy()
    for j in range(12):
        boxes[0, j] = root[j]
    queue = [(-math.inf, 0)]
    stored, steps, popped = 1, 0, 0
    settled = -math.inf  # the largest bound among the boxes that need no more cutting

    while queue and steps < max_steps and min(-queue[0][0], ceiling) > reached[goal] * (1 + gap):
        negative_bound, index = heapq.heappop(queue)
        axis = axes[index]
        for j in range(12):
            box[j] = boxes[index, j]
        popped += 1
        if popped % BOXES_PER_CLIMB == 0:
            steps += climb(scene, lp, box, goal, reached)

        parts = 2
        if axis >= 3:
            # The set is a needle in translation: halving across it would leave it in both halves.
            steps += 2
            if not shrink(scene, lp, box, axis):
                continue
            if box[6 + axis] < WORTHWHILE_SHRINK * boxes[index, 6 + axis]:
                parts = 1
        middle, half_width = box[axis], box[6 + axis] / parts
        for part in range(parts):
            box[axis], box[6 + axis] = middle + (2 * part + 1 - parts) * half_width, half_width
            if is_redundant(scene, box, rotation_limit):
                continue
            enough = reached[goal] * (1 + gap)
            bound, next_axis, solves = bound_error(scene, lp, box, goal, enough)
            bound = min(bound, -negative_bound)
            steps += solves
            if bound <= enough:
                settled = max(settled, bound)
            else:
                for j in range(12):
                    boxes[stored, j] = box[j]
                axes[stored] = next_axis
                heapq.heappush(queue, (-bound, stored))
                stored += 1
    return min(max(settled, -queue[0][0]) if queue else settled, ceiling)
