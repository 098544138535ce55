"""Where a part's trained weights come from: beside the calibration that was made with them, or training."""

from dataclasses import astuple
from pathlib import Path

from surepose.cache.store import Record
from surepose.calibration.file import read_calibration
from surepose.calibration.fingerprint import find_object, refusal
from surepose.io.dataset import ObjectEntry
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.refinement.heatmaps import model_keypoints
from surepose.pose.trained import read_trained
from surepose.training.part import Effort, PartTraining


def trained_weights(prepared: Prepared, entry: ObjectEntry, config: Record, calibration: Path | None) -> Path:
    """Training again would give other weights on another machine, and the calibration would not fit them."""
    if calibration:
        made = read_calibration(calibration)
        if (made_with := find_object(calibration, made, entry, prepared.part)) and made_with.trained:
            obj_id = next(key for key, each in made.objects.items() if each is made_with)
            path = calibration.parent / "trained" / f"{obj_id}.safetensors"
            if not path.is_file() or read_trained(path).key != made_with.trained:
                raise refusal(calibration, [f"{path} is missing, or not the file that it was made with"])
            return path
    effort = Effort(*(max(2, round(amount * config["training_effort"])) for amount in astuple(Effort())))
    points = model_keypoints(entry, prepared.part, config["keypoints"])
    sources = prepared.store, prepared.extractor, prepared.part, prepared.templates
    return PartTraining(*sources, points, effort).finished()
