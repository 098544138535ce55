"""Which of the detector's fits count as the part. The rule sees no targets, in calibration or in use."""

from collections.abc import Sequence

import numpy as np

from surepose.geometry.part import Part
from surepose.geometry.poses import unit
from surepose.pose.fit import Fit

MIN_SCORE = 0.5
SAME_INSTANCE = 0.15  # of the diameter, across the line of sight


def found_among(fits: Sequence[Fit], part: Part) -> list[int]:
    """The indices of those that score well and are not another's double, the best first."""
    kept: list[int] = []
    for index in sorted(range(len(fits)), key=lambda index: -fits[index].score):
        sight = unit(fits[index].pose.t)
        apart = [np.linalg.norm(np.cross(fits[other].pose.t, sight)) for other in kept]
        if fits[index].score >= MIN_SCORE and min(apart, default=np.inf) > SAME_INSTANCE * part.mesh.diameter:
            kept.append(index)
    return kept
