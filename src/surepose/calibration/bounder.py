"""One object's bounds under a calibration, or the reason why it has none."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from surepose.cache.store import Record, Store
from surepose.calibration.file import ObjectCalibration, joint_method, read_calibration
from surepose.calibration.fingerprint import find_object
from surepose.io.dataset import ObjectEntry
from surepose.mesh.part import Part
from surepose.pose.onboarding.parts import part_of
from surepose.uncertainty.bounds import Bound, bound, is_accepted, widened
from surepose.uncertainty.conformal import quantile
from surepose.uncertainty.observation import Observation

NO_CALIBRATION = (
    "There is no calibration. To get one, photograph the part on a board: see `surepose label --help`."
)
NOT_CALIBRATED = "The calibration does not include this object. Calibrate on labelled photos of it."
EXACT_CAMERAS = " It holds for camera poses that are as exact as the board's."
NO_GROUPS = "The calibration has no groups of {0} views. Calibrate with `dataset.views: {{count: {0}}}`."


@dataclass(frozen=True, eq=False)
class Bounder:
    part: Part
    calibration: ObjectCalibration | None
    others_calibrated: bool
    config: Record

    def bound(self, seen: Observation, method: str, epsilon: float) -> Bound:
        if self.calibration is None:
            if self.others_calibrated:
                return Bound(method, epsilon, "not_calibrated", NOT_CALIBRATED)
            return Bound(method, epsilon, "no_calibration", NO_CALIBRATION)
        if not is_accepted(seen, limit := self.config["decline_below"]):
            return Bound(
                method, epsilon, "declined", f"The score is under {limit:g}, so the pose may be wrong."
            )
        scores = self.calibration.scores.get(method if seen.views == 1 else joint_method(int(seen.views)))
        if scores is None:
            return Bound(method, epsilon, "not_calibrated", NO_GROUPS.format(seen.views))
        found = bound(
            self.part, seen, method, scores, epsilon, self.config.get("confidence"), self.config["solver"]
        )
        if found.status != "ok" or not (labels := self.calibration.labels):
            return found
        found = widened(self.part, found, labels.rotation_deg, labels.translation_mm)
        note = self.label_note + (EXACT_CAMERAS if seen.views > 1 else "")
        return replace(found, message=note, calibrated_on=labels.made_on)

    @property
    def label_note(self) -> str:
        if not (labels := self.calibration and self.calibration.labels):
            return ""
        return (
            f"Calibrated on the {labels.made_on}, and widened by the labels' precision of "
            f"{labels.rotation_deg:g} deg and {labels.translation_mm:g} mm."
        )

    def threshold(self, method: str, epsilon: float) -> float | None:
        """The calibrated quantile, where it is finite."""
        scores = self.calibration.scores[method] if self.calibration else []
        found = quantile(scores, epsilon, self.config.get("confidence"))
        return found if math.isfinite(found) else None


def bounders_of(path: Path, objects: list[ObjectEntry], config: Record, store: Store) -> dict[int, Bounder]:
    """By object id, for the run whose own calibration.json is at `path`."""
    calibration, bounders = read_calibration(path), {}
    for entry in objects:
        part = part_of(store, entry)
        made_with = find_object(path, calibration, entry, part)
        bounders[entry["obj_id"]] = Bounder(
            part, made_with and made_with.as_in_run(), bool(calibration.objects), config
        )
    return bounders
