"""An engine for a user's own meshes, set up as their calibration was."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surepose.calibration.file import AGGREGATOR_FILE, CalibrationFile
from surepose.calibration.fingerprint import (
    check_fingerprint,
    check_objects,
    find_object,
    fingerprint,
    same_numbers,
)
from surepose.errors import InputError
from surepose.io.dataset import ObjectEntry, entry_of
from surepose.mesh.symmetries import Symmetries
from surepose.pose.engine import Engine
from surepose.pose.onboarding.prepared import Prepared, prepared_parts
from surepose.settings.estimation import ObjectSettings
from surepose.settings.run import Settings


def engine_for(
    objects: Sequence[ObjectSettings], settings: Settings, calibration: CalibrationFile | None
) -> Engine:
    """What can be refused is refused before any part is prepared, which takes a minute."""
    if settings.keypoints.detections:
        raise InputError("`keypoints.detections` goes by photo ids, which only `surepose run` has.")
    entries = [
        entry_of(number if item.id is None else item.id, item) for number, item in enumerate(objects, 1)
    ]
    _check_distinct(entries)
    parts = prepared_parts(
        entries, settings, _aggregator(settings, calibration), keypoints=settings.keypoints
    )
    if calibration:
        parts = {n: _following(calibration, parts[n], item, settings) for n, item in zip(parts, objects)}
        current = fingerprint(parts, settings, None)
        check_fingerprint(calibration, {name: now for name, now in current.items() if "source" not in name})
    if settings.preset == "trained":
        from surepose.training.weights import trained_weights

        parts = {
            obj_id: replace(each, trained_file=trained_weights(each, settings.training_effort, calibration))
            for obj_id, each in parts.items()
        }
    if calibration:
        check_objects(calibration, parts)
    for each in parts.values():
        _ = each.key
    return Engine(parts, settings)


def _check_distinct(entries: list[ObjectEntry]) -> None:
    for what, values in ("name", [e["name"] for e in entries]), ("id", [str(e["obj_id"]) for e in entries]):
        if twice := [value for value, count in Counter(values).items() if count > 1]:
            raise InputError(f"Two parts have the {what} {twice[0]}. Give each its own, or rename a file.")


def _aggregator(settings: Settings, calibration: CalibrationFile | None) -> Path | None:
    if settings.aggregator.weights:
        return Path(settings.aggregator.weights)
    if calibration and calibration.fingerprint.get("aggregator weights"):
        return calibration.weights_file(AGGREGATOR_FILE)
    if settings.aggregator.trains:
        raise InputError(
            "Only `surepose run` trains an aggregator. Give the one that it made as `aggregator.weights`."
        )
    return None


def _following(
    calibration: CalibrationFile, prepared: Prepared, given: ObjectSettings, settings: Settings
) -> Prepared:
    """With the calibration's symmetries, point and keypoints, where the user gave none."""
    part, entry = prepared.part, prepared.entry.copy()
    if not (made_with := find_object(calibration, entry, part)):
        return prepared
    calibrated = Symmetries.from_bop(made_with.symmetries)
    if "symmetries" not in given.model_fields_set and not same_numbers(
        calibrated.transforms, part.symmetries.transforms
    ):
        entry["symmetries"] = calibrated.seen_from(-part.centre).to_bop()
    if given.point is None:
        entry["point"] = (part.centre + made_with.point).tolist()
    is_chosen = settings.keypoints.model_fields_set & {"count", "file"}
    keypoints = None if is_chosen or made_with.keypoints is None else np.array(made_with.keypoints)
    return replace(prepared, entry=entry, calibrated_keypoints=keypoints)
