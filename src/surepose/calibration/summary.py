"""A few lines on what a calibration gives for each part."""

from collections.abc import Iterator

import numpy as np

from surepose.calibration.bounder import Bounder
from surepose.calibration.file import way_of
from surepose.status import Status
from surepose.uncertainty.bounds import Bound, widened
from surepose.uncertainty.conformal import coverage_range
from surepose.uncertainty.pose_bound import pose_limits


def summary(bounder: Bounder) -> Iterator[str]:
    """By the `pose` method, on the calibration's own photos."""
    if not (own := bounder.own):
        return
    for views in [1, *(int(way.split()[0]) for way in own.details if way[0].isdigit())]:
        scores, details = own.samples("pose", bounder.together, views)
        title = f"Object {own.name}" + (f", from {way_of(False, views)}" if views > 1 else "")
        yield (
            f"{title}: found {details.found} of {details.present} times, with "
            f"{details.accepted - details.found} false finds; {len(scores or [])} distinct views."
        )
        for epsilon in bounder.settings.epsilon:
            threshold = bounder.threshold("pose", epsilon, views)
            if threshold.status != Status.OK:
                yield f"  No bound at epsilon {epsilon:g}. {threshold.message}"
                continue
            limits = (pose_limits(np.array(each[:-1]), threshold.value) for each in details.expected_errors)
            bounds = [Bound("pose", epsilon, Status.OK, "", *each) for each in limits]
            if labels := own.labels:
                bounds = [
                    widened(bounder.part, b, labels.rotation_deg, labels.translation_mm) for b in bounds
                ]
            typical = np.median(np.array([(each.rotation_deg, each.translation_mm) for each in bounds]), 0)
            low, high = coverage_range(len(bounds), epsilon, bounder.settings.confidence)
            met = [bool(bounder.meets_tolerance(each)) for each in bounds]
            yield (
                f"  At epsilon {epsilon:g} the typical bound is {typical[0]:.1f} deg and {typical[1]:.1f} mm"
                + (f", and {np.mean(met):.0%} meet the tolerance" if bounder.settings.tolerance else "")
                + f". Nine in ten such calibrations cover {low:.0%} to {high:.0%}. {threshold.message}"
            ).rstrip()
