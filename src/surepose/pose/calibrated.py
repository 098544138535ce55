"""One object's bounds under a calibration, or the reason why it has none."""

import math
from dataclasses import dataclass

from surepose.geometry.part import Part
from surepose.io.calibration_file import ObjectCalibration
from surepose.io.store import Record
from surepose.uncertainty.bounds import Bound, bound, is_accepted
from surepose.uncertainty.conformal import quantile
from surepose.uncertainty.observation import Observation

NO_CALIBRATION = "There is no calibration. Get one by running the workflow on labelled photos."
NOT_CALIBRATED = "The calibration does not include this object. Calibrate on labelled photos of it."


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
        scores = self.calibration.scores[method]
        return bound(
            self.part, seen, method, scores, epsilon, self.config.get("confidence"), self.config["solver"]
        )

    def threshold(self, method: str, epsilon: float) -> float | None:
        """The calibrated quantile, where it is finite."""
        scores = self.calibration.scores[method] if self.calibration else []
        found = quantile(scores, epsilon, self.config.get("confidence"))
        return found if math.isfinite(found) else None
