"""One part's bounds under a calibration, or the reason why a pose has none."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from surepose.cache.store import Store
from surepose.calibration.drift import far_outside, signals_of
from surepose.calibration.file import CalibrationFile, ObjectCalibration
from surepose.calibration.fingerprint import find_object
from surepose.calibration.thresholds import Threshold, threshold_of
from surepose.io.dataset import ObjectEntry
from surepose.mesh.part import Part
from surepose.pose.onboarding.parts import part_of
from surepose.pose.records import Outcome
from surepose.settings.estimation import BoundSettings
from surepose.status import Status
from surepose.uncertainty.bounds import Bound, bound, is_useless, widened

NO_CALIBRATION = (
    "There is no calibration. To get one, photograph the part on a board: see `surepose label --help`."
)
NOT_CALIBRATED = "The calibration does not include this object. Calibrate on labelled photos of it."
EXACT_CAMERAS = "It holds for camera poses that are as exact as the board's."
NO_GROUPS = "The calibration has no groups of {0} views. Calibrate with `dataset.views: {{count: {0}}}`."
TOO_WIDE = "The limits would be {:.0f} deg and {:.0f} mm, which says nothing. Get a nearer or clearer view."


@dataclass(frozen=True, eq=False)
class Bounder:
    part: Part
    calibration: CalibrationFile | None
    own: ObjectCalibration | None
    settings: BoundSettings
    together: bool  # whether the poses come from all of the calibration's parts together
    _thresholds: dict[tuple[str, float, int], Threshold] = field(default_factory=dict, init=False)

    def bound(self, outcome: Outcome, method: str, epsilon: float, drift: str | None = None) -> Bound:
        """`drift` is the verdict on the photos that this one is among."""
        if not (seen := outcome.accepted):
            return Bound(method, epsilon, outcome.status, outcome.message)
        threshold = self.threshold(method, epsilon, seen.views)
        if threshold.status != Status.OK:
            return Bound(method, epsilon, threshold.status, threshold.message)
        found = bound(self.part, seen, method, threshold.value, epsilon, self.settings.solver)
        if found.rotation_deg is None or found.translation_mm is None:
            return found
        if is_useless(
            self.part, float(np.linalg.norm(seen.pose.t)), found.rotation_deg, found.translation_mm
        ):
            return Bound(
                method, epsilon, Status.UNBOUNDED, TOO_WIDE.format(found.rotation_deg, found.translation_mm)
            )
        assert self.calibration and self.own
        notes = [threshold.message]
        if labels := self.own.labels:
            found = widened(self.part, found, labels.rotation_deg, labels.translation_mm)
            found = replace(found, calibrated_on=labels.made_on)
            notes += [self.label_note, EXACT_CAMERAS if seen.views > 1 else ""]
        signals = signals_of([outcome], {outcome.obj_id: self.own.name})
        if drift := drift or far_outside(self.calibration.signals, signals):
            return replace(found, status=Status.DRIFTED, message=drift)
        return replace(found, message=" ".join(filter(None, notes)))

    def meets_tolerance(self, found: Bound) -> bool | None:
        return found.meets(self.settings.tolerance.limits) if self.settings.tolerance else None

    def threshold(self, method: str, epsilon: float, views: int = 1) -> Threshold:
        if (key := (method, epsilon, views)) not in self._thresholds:
            self._thresholds[key] = self._threshold(*key)
        return self._thresholds[key]

    def _threshold(self, method: str, epsilon: float, views: int) -> Threshold:
        if not (self.calibration and self.calibration.objects):
            return Threshold(math.inf, Status.NO_CALIBRATION, NO_CALIBRATION)
        if not self.own:
            return Threshold(math.inf, Status.NOT_CALIBRATED, NOT_CALIBRATED)
        scores, details = self.own.samples(method, self.together, views)
        if scores is None and views > 1:
            return Threshold(math.inf, Status.NOT_CALIBRATED, NO_GROUPS.format(views))
        return threshold_of(self.part, scores or [], details, method, epsilon, self.settings.confidence)

    def scores(self, method: str) -> list[float]:
        return (self.own and self.own.samples(method, self.together)[0]) or []

    @property
    def label_note(self) -> str:
        if not (labels := self.own and self.own.labels):
            return ""
        return (
            f"Calibrated on the {labels.made_on}, and widened by the labels' precision of "
            f"{labels.rotation_deg:g} deg and {labels.translation_mm:g} mm."
        )


def bounders_of(
    calibration: CalibrationFile,
    objects: Iterable[ObjectEntry],
    settings: BoundSettings,
    together: bool,
    store: str | None,
) -> dict[int, Bounder]:
    """By object id."""
    parts = [(entry, part_of(Store(store), entry)) for entry in objects]
    return {
        entry["obj_id"]: Bounder(part, calibration, find_object(calibration, entry, part), settings, together)
        for entry, part in parts
    }
