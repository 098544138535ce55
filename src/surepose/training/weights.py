"""Where a part's trained weights come from: beside the calibration that was made with them, or training."""

from dataclasses import astuple
from pathlib import Path

from surepose.calibration.file import CalibrationFile, trained_file
from surepose.calibration.fingerprint import find_object, refusal
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.trained import read_trained
from surepose.training.part import Effort, PartTraining


def trained_weights(prepared: Prepared, effort: float, calibration: CalibrationFile | None) -> Path:
    """Training again would give other weights on another machine, and the calibration would not fit them."""
    made_with = calibration and find_object(calibration, prepared.entry, prepared.part)
    if calibration and made_with and made_with.trained:
        obj_id = next(key for key, each in calibration.objects.items() if each is made_with)
        path = calibration.weights_file(trained_file(obj_id))
        if not path.is_file() or read_trained(path).key != made_with.trained:
            raise refusal(calibration, [f"{path} is missing, or not the file that it was made with"])
        return path
    amounts = Effort(*(max(2, round(amount * effort)) for amount in astuple(Effort())))
    sources = prepared.extractor.store, prepared.extractor, prepared.part, prepared.templates
    return PartTraining(*sources, prepared.keypoints, amounts).finished()
