"""What a calibration is valid for, and the refusal to use it for anything else."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from surepose.calibration.cameras import CameraRecord, changes_from
from surepose.calibration.file import CalibrationFile, ObjectCalibration
from surepose.errors import InputError
from surepose.features.weights import weights_digest
from surepose.geometry.poses import Array
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import digest, file_digest
from surepose.mesh.part import Part
from surepose.mesh.symmetries import Symmetries
from surepose.pose.records import Detection
from surepose.pose.shipped import shipped_digests
from surepose.settings.estimation import PoseSettings
from surepose.settings.model import Given, merged

if TYPE_CHECKING:  # the jobs that only bound poses need no torch
    from surepose.pose.onboarding.prepared import Prepared

# Raise this with any change that moves the scores. tests/test_scoring_version.py pins the engine's to it.
SCORING_VERSION = 4
KEYPOINT_SOURCES = {"matches": "dense matches", "head": "trained head"}
SCORING_SETTINGS = (
    "preset",
    "decline_below",
    "templates.views",
    "templates.turns",
    "features.backbone",
    "features.size",
    "features.layers",
    "features.matching",
    "features.megabytes",
)
RENEW = (
    "Renew it from its labelled photos: `surepose calibrate FOLDER --out FILE`, or run their config again."
)
GIVEN_BOX = "a given box"


def settings_of(calibration: CalibrationFile) -> Given:
    """The settings under which it applies."""
    made_with = calibration.fingerprint
    settings: Given = {}
    for name in SCORING_SETTINGS:
        section, _, key = name.partition(".")
        if name in made_with:
            settings = merged(settings, {section: {key: made_with[name]} if key else made_with[name]})
    if made_with.get("renderer") == "rasteriser":
        settings = merged(settings, {"templates": {"renderer": "rasteriser"}})
    if made_with.get("keypoint source") == KEYPOINT_SOURCES["head"]:
        settings["keypoints"] = {"source": "head"}
    return settings


def fingerprint(
    parts: Mapping[int, "Prepared"], settings: PoseSettings, box_source: str | None
) -> dict[str, Any]:
    first, keypoints = next(iter(parts.values())), settings.keypoints
    return {
        "scoring version": SCORING_VERSION,
        "box source": box_source,
        "renderer": " and ".join(sorted({each.templates.renderer for each in parts.values()})),
        "backbone weights": weights_digest(first.extractor.store, settings.features),
        **shipped_digests(),
        "aggregator weights": first.aggregator and file_digest(first.aggregator),
        "keypoint source": "own detector" if keypoints.detections else KEYPOINT_SOURCES[keypoints.source],
        **{name: reduce(getattr, name.split("."), settings) for name in SCORING_SETTINGS},
    }


def refusal(calibration: CalibrationFile, changes: list[str]) -> InputError:
    return InputError(
        f"{calibration.path}: this calibration does not apply, because {'; '.join(changes)}.\n"
        "Go back to what it was made with, or calibrate again."
    )


def check_version(calibration: CalibrationFile) -> None:
    """Before anything else, since no setting can mend it."""
    current = {"scoring version": SCORING_VERSION, **shipped_digests()}
    if any(calibration.fingerprint.get(name) != now for name, now in current.items()):
        raise InputError(
            f"{calibration.path}: this calibration does not apply, because its scores are those of another "
            f"surepose (scoring version {calibration.fingerprint.get('scoring version')}; this one has "
            f"{SCORING_VERSION}, and its own weights).\n{RENEW}"
        )


def check_fingerprint(calibration: CalibrationFile, current: Mapping[str, Any]) -> None:
    check_version(calibration)
    made_with = calibration.fingerprint
    changes = [
        f"the {name} changed"
        if name.endswith("weights")
        else f"{name} was {made_with.get(name)} and is now {now}"
        for name, now in current.items()
        if made_with.get(name) != now
        # Where a given box comes from cannot be checked, beyond that it is not from our search.
        if GIVEN_BOX not in (now, made_with.get(name)) or "detect" in (now, made_with.get(name))
    ]
    if changes:
        raise refusal(calibration, changes)


def check_cameras(calibration: CalibrationFile, cameras: Iterable[CameraRecord]) -> None:
    for camera in cameras if calibration.objects else ():
        if changes := changes_from(calibration.cameras, camera):
            raise refusal(calibration, changes)


def boxes_digests(detections: Sequence[Detection], obj_ids: Iterable[int]) -> dict[str, str]:
    return {str(n): digest([each.box for each in detections if each.obj_id == n]) for n in obj_ids}


def object_set(objects: Iterable[ObjectEntry]) -> list[str]:
    """What names a set of parts, whatever their ids and order."""
    return sorted(entry["digest"] for entry in objects)


def find_object(calibration: CalibrationFile, entry: ObjectEntry, part: Part) -> ObjectCalibration | None:
    """By its mesh's content, whatever its id or place. None for an object that the calibration never saw."""
    same_mesh = [each for each in calibration.objects.values() if each.mesh == part.source_digest]
    if same_mesh:
        return next((each for each in same_mesh if each.name == entry["name"]), same_mesh[0])
    if any(each.mesh_name == Path(entry["mesh"]).stem for each in calibration.objects.values()):
        raise refusal(calibration, [f"the mesh {entry['mesh']} or its units changed"])
    return None


def same_numbers(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, atol=1e-3)


def check_objects(calibration: CalibrationFile, parts: Mapping[int, "Prepared"]) -> None:
    for prepared in parts.values():
        if made_with := find_object(calibration, prepared.entry, prepared.part):
            _check_object(calibration, made_with, prepared.part, prepared.keypoints)
            if made_with.trained != (prepared.trained and prepared.trained.key):
                raise refusal(calibration, [f"the trained weights of object {made_with.name} changed"])


def _check_object(
    calibration: CalibrationFile, made_with: ObjectCalibration, part: Part, keypoints: Array
) -> None:
    compared: dict[str, tuple[Any, Any]] = {
        "symmetries": (Symmetries.from_bop(made_with.symmetries).transforms, part.symmetries.transforms),
        "point": (made_with.point, part.point),
        "keypoints": (keypoints if made_with.keypoints is None else made_with.keypoints, keypoints),
    }
    changes = [
        f"the {name} of object {made_with.name} changed"
        for name, (then, now) in compared.items()
        if not same_numbers(then, now)
    ]
    if changes:
        raise refusal(calibration, changes)
