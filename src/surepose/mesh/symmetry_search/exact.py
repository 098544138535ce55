"""The rotations under which a part's shape and colours do not change. All keep its surface's centroid."""

import numpy as np
from scipy.optimize import minimize_scalar

from surepose.geometry.poses import Array, Pose
from surepose.mesh.symmetry_search.candidates import Candidates, across, flip, lowest_dips, turn
from surepose.mesh.symmetry_search.self_overlap import SelfOverlap

MAX_FOLD = 200
ODD_ANGLES = (2.399963, 1.0, 0.271828)  # no n-fold part is unchanged by all of these
SAME_ROTATION_DEG = 0.5
FLIP_STEPS = 90
COLOUR_WEIGHT = 0.02


def continuous_axes(overlap: SelfOverlap, candidates: Candidates) -> Array:
    """No axis, one, or for a sphere the three of the mesh's frame."""

    def is_round(axis: Array) -> bool:
        turns = [turn(axis, angle) for angle in ODD_ANGLES]
        between = (turn(axis, angle * step) for angle in ODD_ANGLES for step in range(2, 6))
        return all(overlap.is_exact(R, thorough=False) for R in between) and all(map(overlap.is_exact, turns))

    axis = next(filter(is_round, candidates.turning_axes), None)
    if axis is None:
        return np.zeros((0, 3))
    return np.eye(3) if is_round(across(axis)) else axis[None]


def exact_group(overlap: SelfOverlap, candidates: Candidates, axes: Array) -> Array:
    """Rotations (n, 3, 3), the identity first. Beside a continuous axis there can only be a flip."""
    group = np.eye(3)[None]
    if len(axes):
        over = flip(axes[0], 0.0)
        return np.array([np.eye(3), over]) if len(axes) == 1 and overlap.is_exact(over) else group

    generators: list[Array] = []

    def adopt(R: Array) -> bool:
        nonlocal group
        if _contains(group, R):
            return True
        if not overlap.is_exact(R, thorough=False):
            return False
        larger = _closure([*generators, R])
        if larger is None or not all(overlap.is_exact(each, thorough=False) for each in larger[::-1]):
            return False
        if not overlap.is_exact(R):
            return False
        generators.append(R)
        group = larger
        return True

    folds = []
    for axis in candidates.turning_axes:
        # A tiny turn changes little on any part, so each order is first tried with one of its large turns.
        orders = (
            n for n in range(MAX_FOLD, 2, -1) if overlap.is_exact(turn(axis, n // 3 * 2 * np.pi / n), False)
        )
        folds.append(next((n for n in orders if adopt(turn(axis, 2 * np.pi / n))), 1))
    for R in [*candidates.rotations, *(turn(axis, np.pi) for axis in candidates.axes)]:
        adopt(R)
    for axis, fold in zip(candidates.turning_axes, folds):
        if (group @ axis @ axis).min() > -0.999:
            any(adopt(R) for R in _likely_flips(overlap, axis, fold))
    return group


def _likely_flips(overlap: SelfOverlap, axis: Array, fold: int) -> list[Array]:
    """Only what is not round about the axis shows where a flip can be."""
    probes = overlap.sample(8000)
    probes = probes.take(np.random.default_rng(0).permutation(len(probes.points)))
    probes = probes.take(np.flatnonzero(overlap.misses(turn(axis, ODD_ANGLES[0] / fold), probes))[:100])
    if not len(probes.points):
        probes = overlap.mixed

    def cost(angle: float) -> float:
        return float(overlap.gaps(Pose(flip(axis, angle), np.zeros(3)), probes, COLOUR_WEIGHT).mean())

    angles, step = np.linspace(0, np.pi / fold, max(FLIP_STEPS // fold, 12), endpoint=False, retstep=True)
    starts = angles[lowest_dips(np.array([cost(angle) for angle in angles]))[:3]]
    return [flip(axis, minimize_scalar(cost, bounds=(start - step, start + step)).x) for start in starts]


def _contains(group: Array, R: Array) -> bool:
    return bool((group.reshape(-1, 9) @ R.ravel()).max() > 1 + 2 * np.cos(np.radians(SAME_ROTATION_DEG)))


def _closure(generators: list[Array]) -> Array | None:
    """All products of the generators, or None if they do not come to an end."""
    group, size, done = np.empty((2 * MAX_FOLD, 3, 3)), 1, 0
    group[0] = np.eye(3)
    while done < size:
        for product in group[done] @ np.array(generators):
            if not _contains(group[:size], product):
                if size == len(group):
                    return None
                group[size], size = product, size + 1
        done += 1
    return group[:size]
