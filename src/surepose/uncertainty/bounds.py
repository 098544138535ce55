"""From a detection and an object's calibration scores to a bound, by any method; and those scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surepose.geometry.poses import Array, Pose, unit
from surepose.mesh.part import Part
from surepose.status import Status
from surepose.uncertainty.keypoints import Kind
from surepose.uncertainty.observation import Observation
from surepose.uncertainty.pose_bound import (
    Limits,
    error_scales,
    pose_limits,
    pose_score,
    spreads,
    twin_errors,
)
from surepose.uncertainty.purse import Purse

SET_KINDS: dict[str, Kind] = {"purse_ball": "ball", "purse_ellipse": "ellipse"}
USELESS_DEG = 90.0
FAR_DEPTH = 0.25  # of the distance
PURSE_MESSAGES = {
    "empty": "No pose puts every keypoint in its set, so the keypoints are wrong.",
    "unbounded": "The keypoint sets are too wide to bound the distance.",
}


@dataclass(frozen=True)
class Bound:
    """With status "ok", one twin of a true instance meets every limit with probability 1 - epsilon."""

    method: str
    epsilon: float
    status: Status
    message: str = ""
    rotation_deg: float | None = None
    translation_mm: float | None = None
    lateral_mm: float | None = None
    depth_mm: float | None = None
    surface_mm: float | None = None
    calibrated_on: str | None = None  # "board" for labels from `surepose label`

    def meets(self, tolerance: dict[str, float]) -> bool:
        """A limit that this bound does not state is not met."""
        limits = {name: getattr(self, name) for name in tolerance}
        return self.status == Status.OK and all(
            limit is not None and limit <= tolerance[name] for name, limit in limits.items()
        )

    def holds(self, errors: Array) -> bool:
        """For `twin_errors` against one true instance."""
        limits = [getattr(self, name) for name in Limits._fields]
        return self.status == Status.OK and bool(
            (errors <= [np.inf if x is None else x for x in limits]).all(1).any()
        )


def match_to_truth(part: Part, accepted: Sequence[Observation], truths: Sequence[Pose]) -> list[Pose | None]:
    """One to one, by falling score: each detection takes the free instance near it that it fits best."""
    free = list(truths)
    matched: list[Pose | None] = [None] * len(accepted)
    for index in sorted(range(len(accepted)), key=lambda index: -accepted[index].score):
        seen = accepted[index]
        if near := [truth for truth in free if is_near(part, seen.pose, truth)]:
            matched[index] = best = min(near, key=lambda truth: score(part, seen, "pose", truth))
            free.remove(best)
    return matched


def is_near(part: Part, pose: Pose, truth: Pose) -> bool:
    """Whether `pose` is of that instance at all, however wrongly turned. One photo says little of depth."""
    off, sight, diameter = pose.t - truth.t, unit(truth.t), part.mesh.diameter
    reach = max(diameter, FAR_DEPTH * float(np.linalg.norm(truth.t)))
    return bool(np.linalg.norm(np.cross(off, sight)) < diameter / 2 and abs(off @ sight) < reach)


def score(part: Part, seen: Observation, method: str, truth: Pose | None) -> float:
    """The nonconformity score. A false detection's is infinite."""
    if truth is None:
        return math.inf
    if method == "pose":
        return pose_score(twin_errors(part, seen.pose, truth), expected_errors(part, seen))
    assert seen.keypoints is not None and seen.model_keypoints is not None
    return seen.keypoints.score(SET_KINDS[method], seen.model_keypoints, seen.K, truth, part.symmetries)


def expected_errors(part: Part, seen: Observation) -> Array:
    if seen.views > 1:
        return spreads(part, seen.pose, seen.covariance)
    return error_scales(part, seen.pose, seen.covariance, seen.log_flow_scale)


def widened(part: Part, bound: Bound, rotation_deg: float, translation_mm: float) -> Bound:
    """A bound on the distance to a label becomes one to the truth, if the label is off by at most this."""
    reaches = np.linalg.norm(part.point), np.linalg.norm(part.hull, axis=1).max()
    at_point, on_surface = (float(translation_mm + math.radians(rotation_deg) * reach) for reach in reaches)
    added = Limits(rotation_deg, at_point, at_point, at_point, on_surface)._asdict()
    wider: dict[str, Any] = {
        name: limit + more for name, more in added.items() if (limit := getattr(bound, name)) is not None
    }
    wider["rotation_deg"] = min(wider["rotation_deg"], 180.0)
    return replace(bound, **wider)


def can_score(seen: Observation, method: str) -> bool:
    return method == "pose" or seen.keypoints is not None


def purse_of(part: Part, seen: Observation, method: str, threshold: float) -> Purse:
    assert seen.keypoints is not None and seen.model_keypoints is not None
    sets = seen.keypoints.sets(SET_KINDS[method], threshold)
    return Purse(seen.model_keypoints, seen.K, sets, part.symmetries)


def is_useless(part: Part, distance: float, rotation_deg: float, translation_mm: float) -> bool:
    """Whether such limits say nothing of how the part is turned, or of where it is. A ball has no turn."""
    return translation_mm >= distance or (rotation_deg >= USELESS_DEG and len(part.symmetries.axes) < 2)


def bound(
    part: Part, seen: Observation, method: str, threshold: float, epsilon: float, solver: str = "branch_bound"
) -> Bound:
    """`threshold` is the calibrated quantile of the method's scores."""
    if not can_score(seen, method):
        return Bound(method, epsilon, Status.NO_KEYPOINTS, "There are no keypoints for this detection.")
    if method == "pose":
        limits = pose_limits(expected_errors(part, seen), threshold)
        return Bound(method, epsilon, Status.OK, "", *limits)
    # Each solver is slow to import, and the `pose` method needs neither.
    if solver == "sdp":
        from surepose.uncertainty.sdp import worst_case_sdp

        worst = worst_case_sdp(purse_of(part, seen, method, threshold), seen.pose, part.point)
    else:
        from surepose.uncertainty.branch_bound import worst_case

        worst = worst_case(purse_of(part, seen, method, threshold), seen.pose, part.point)
    if worst.status != "ok":
        message = PURSE_MESSAGES.get(worst.status, "The solver reached no answer.")
        return Bound(method, epsilon, Status(worst.status), message)
    return Bound(method, epsilon, Status.OK, "", worst.rotation_deg, worst.translation_mm)
