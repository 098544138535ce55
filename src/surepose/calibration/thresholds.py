"""The calibrated quantile of one object's scores, or the reason why they support no bound."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from surepose.calibration.file import Details
from surepose.mesh.part import Part
from surepose.status import Status
from surepose.uncertainty.bounds import is_useless
from surepose.uncertainty.conformal import quantile, samples_needed

PLACEMENT_LEVEL = 0.01  # how often placements that are all alike are taken to differ
USELESS = (
    "The calibration's limits would be about {:.0f} deg and {:.0f} mm, which says nothing: some of its poses "
    "are far from their labels. Check those labels and the part's symmetries, or calibrate on more photos."
)


class Threshold(NamedTuple):
    value: float
    status: Status = Status.OK
    message: str = ""


def threshold_of(
    part: Part,
    scores: Sequence[float],
    details: Details,
    method: str,
    epsilon: float,
    confidence: float | None,
) -> Threshold:
    asked = f"epsilon {epsilon:g}" + (f" at confidence {confidence:g}" if confidence else "")
    false, needed = sum(map(math.isinf, scores)), samples_needed(epsilon, confidence)
    # More photos would not help where every one is false.
    if len(scores) < needed and (false < len(scores) or not scores):
        counted = f" Its {details.accepted} poses show only that many distinct views." * (
            details.accepted > len(scores)
        )
        message = f"{len(scores)} calibration samples were given, and {asked} needs {needed}.{counted}"
        return Threshold(math.inf, Status.TOO_FEW_SAMPLES, f"{message} {details.cause}".strip())
    value, note = _over_placements(quantile(scores, epsilon, confidence), details, method, epsilon)
    if math.isinf(value):
        message = f"{false} of {len(scores)} calibration samples were false: too many for {asked}."
        return Threshold(math.inf, Status.UNBOUNDED, " ".join(filter(None, [message, note, details.cause])))
    if method == "pose" and details.expected_errors:
        rotation, translation, *_, distance = np.median(details.expected_errors, 0)
        if is_useless(part, distance, value * rotation, value * translation):
            return Threshold(
                math.inf, Status.UNBOUNDED, USELESS.format(min(value * rotation, 180), value * translation)
            )
    return Threshold(value, Status.OK, note)


def _over_placements(pooled: float, details: Details, method: str, epsilon: float) -> tuple[float, str]:
    """A placement that the others' scores plainly fail to cover gets covered by its own."""
    placements = {name: own[method] for name, own in details.placements.items() if own.get(method)}
    value, note = pooled, ""
    for name, own in placements.items():
        others = [score for other, scores in placements.items() if other != name for score in scores]
        limit = min(quantile(others, epsilon), max(others, default=math.inf))
        missed = sum(score > limit for score in own)
        # The chance of that many misses, where the others' few samples leave their own limit loose.
        share = max(epsilon, 1 / (len(others) + 1))
        if missed and betainc(missed, len(own) - missed + 1, share) < PLACEMENT_LEVEL / len(placements):
            value = max(value, min(quantile(own, epsilon), max(own)))
            note = (
                f"Placement {name} has larger errors than the others, so the limits cover it on its own; "
                "a new placement may be worse still."
            )
    return value, note
