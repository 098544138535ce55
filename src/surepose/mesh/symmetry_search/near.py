"""The motions after which a part's shape is almost the same, so that a photo may not tell them apart."""

import numpy as np
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Array, Pose, angle_between
from surepose.mesh.symmetries import DISTINCT_DEG
from surepose.mesh.symmetry_search.candidates import Candidates, flip, lowest_dips, turn
from surepose.mesh.symmetry_search.self_overlap import SelfOverlap

MAX_NEAR = 12
MEAN_GAP = 0.0125  # in diameters
MEAN_GAP_BEFORE_ALIGNING = 0.03
SCAN_STEPS = 72
TURNS_WHEN_ROUND = 6
COLOUR_WEIGHT = 0.005  # enough to rank equally good fits by their look


def near_motions(overlap: SelfOverlap, candidates: Candidates, exact: Array) -> list[Pose]:
    """The best fits first, no two alike under the `exact` rotations (n, 3, 3)."""
    quarter_turns = candidates.frame @ Rotation.create_group("O").as_matrix() @ candidates.frame.T
    starts = [*candidates.rotations, *quarter_turns]
    round_turns: list[Array] = []
    scanned: list[Array] = []
    for axis in candidates.turning_axes:
        if all(abs(axis @ other) < 0.999 for other in scanned):
            scanned.append(axis)
            dips, evenly_spaced = _scan(overlap, axis)
            starts, round_turns = starts + dips, round_turns + evenly_spaced

    probes, judges = overlap.by_area.take(slice(256)), overlap.by_area.take(slice(1000))
    motions = [Pose(R, np.zeros(3)) for R in starts + round_turns]
    rough = [motion for motion in motions[: len(starts)] if _is_new(motion, [], exact)]
    rough = [motion for motion in rough if overlap.gaps(motion, probes).mean() < MEAN_GAP_BEFORE_ALIGNING]
    rough = _distinct(_ranked(overlap, rough), exact, 2 * MAX_NEAR)
    fitted = _ranked(overlap, [overlap.aligned(motion, probes) for motion in rough]) + motions[len(starts) :]
    return _distinct(
        [each for each in fitted if overlap.gaps(each, judges).mean() < MEAN_GAP], exact, MAX_NEAR
    )


def _scan(overlap: SelfOverlap, axis: Array) -> tuple[list[Array], list[Array]]:
    """Turns and flips that fit clearly better than most, and evenly spaced ones for a nearly round part."""
    angles = np.linspace(0, 2 * np.pi, SCAN_STEPS, endpoint=False)
    probes = overlap.sample(400)
    turns, flips = [turn(axis, angle) for angle in angles], [flip(axis, angle / 2) for angle in angles]
    dips, best = [], []
    for rotations in (turns, flips):
        costs = np.array([overlap.gaps(Pose(R, np.zeros(3)), probes).mean() for R in rotations])
        clear = [index for index in lowest_dips(costs) if costs[index] < 0.6 * np.median(costs) - 1e-4]
        dips += [rotations[index] for index in clear]
        best.append(rotations[costs.argmin()])
    area = overlap.by_area.take(slice(128))
    if max(overlap.gaps(Pose(R, np.zeros(3)), area).mean() for R in turns[1::7]) > MEAN_GAP / 2:
        return dips, []
    spaced = turns[:: SCAN_STEPS // TURNS_WHEN_ROUND]
    if sum(R @ axis @ axis > 0 for R in dips) >= 3:  # a pattern, such as bolt holes, gives better turns
        spaced = spaced[:1]
    return dips, spaced + [R @ best[1] for R in spaced]


def _ranked(overlap: SelfOverlap, motions: list[Pose]) -> list[Pose]:
    return sorted(motions, key=lambda each: overlap.gaps(each, overlap.mixed, COLOUR_WEIGHT).mean().round(6))


def _is_new(motion: Pose, known: list[Pose], exact: Array) -> bool:
    rotations = np.array([np.eye(3), *(each.R for each in known)])
    return bool(angle_between((motion.R @ exact)[:, None], rotations).min() > DISTINCT_DEG)


def _distinct(motions: list[Pose], exact: Array, count: int) -> list[Pose]:
    kept: list[Pose] = []
    for motion in motions:
        if len(kept) < count and _is_new(motion, kept, exact):
            kept.append(motion)
    return kept
