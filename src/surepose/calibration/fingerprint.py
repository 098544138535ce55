"""What a calibration is valid for, and the refusal to use it for anything else."""

from pathlib import Path
from typing import Any

import numpy as np

from surepose.cache.store import Record, Store
from surepose.calibration.file import Calibration, ObjectCalibration
from surepose.errors import InputError
from surepose.features.weights import weights_digest
from surepose.geometry.poses import Array
from surepose.io.config import merged
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import file_digest
from surepose.mesh.part import Part
from surepose.mesh.symmetries import Symmetries
from surepose.pose.shipped import REFINER_WEIGHTS

# Raise this with any change that moves the scores. tests/test_scoring_version.py notices most such changes.
SCORING_VERSION = 3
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


def scoring_settings(config: Record) -> dict[str, Any]:
    def value(name: str) -> Any:
        section, _, key = name.partition(".")
        return config[section].get(key) if key else config[section]

    return {name: value(name) for name in SCORING_SETTINGS}


def settings_of(path: Path, calibration: Calibration) -> Record:
    """The settings under which the calibration at `path` applies."""
    made_with = calibration.fingerprint
    settings: Record = {}
    for name in SCORING_SETTINGS:
        section, _, key = name.partition(".")
        if name in made_with:
            settings = merged(settings, {section: {key: made_with[name]} if key else made_with[name]})
    if made_with.get("renderer") == "rasteriser":
        settings = merged(settings, {"templates": {"renderer": "rasteriser"}})
    if made_with.get("keypoint source") == KEYPOINT_SOURCES["head"]:
        settings["keypoints"] = {"source": "head"}
    if made_with.get("aggregator weights"):
        settings["aggregator"] = {"weights": str(path.with_name("aggregator.safetensors"))}
    return settings


def keypoint_source(settings: Record) -> str:
    return "own detector" if "detections" in settings else KEYPOINT_SOURCES[settings["source"]]


def fingerprint(
    store: Store, config: Record, box_source: str, renderers: set[str], aggregator: Path | None
) -> dict[str, Any]:
    return {
        "scoring version": SCORING_VERSION,
        "box source": box_source,
        "renderer": " and ".join(sorted(renderers)),
        "backbone weights": weights_digest(store, config["features"]),
        "refiner weights": file_digest(REFINER_WEIGHTS),
        "aggregator weights": aggregator and file_digest(aggregator),
        "keypoint source": keypoint_source(config["keypoints"]),
        **scoring_settings(config),
    }


def refusal(path: Path, changes: list[str]) -> InputError:
    return InputError(
        f"{path}: this calibration does not apply, because {'; '.join(changes)}.\n"
        "Go back to what it was made with, or calibrate again."
    )


def check_fingerprint(path: Path, calibration: Calibration, current: dict[str, Any]) -> None:
    made_with = calibration.fingerprint
    changes = [
        f"the {name} changed"
        if name.endswith("weights")
        else f"{name} was {made_with.get(name)} and is now {now}"
        for name, now in current.items()
        if made_with.get(name) != now
    ]
    if changes:
        raise refusal(path, changes)


def find_object(
    path: Path, calibration: Calibration, entry: ObjectEntry, part: Part
) -> ObjectCalibration | None:
    """By its mesh's content, whatever its id or place. None for an object that the calibration never saw."""
    same_mesh = [each for each in calibration.objects.values() if each.mesh == part.source_digest]
    if same_mesh:
        return next((each for each in same_mesh if each.name == entry["name"]), same_mesh[0])
    if any(each.mesh_name == Path(entry["mesh"]).stem for each in calibration.objects.values()):
        raise refusal(path, [f"the mesh {entry['mesh']} or its units changed"])
    return None


def same_numbers(first: Any, second: Any) -> bool:
    return np.shape(first) == np.shape(second) and np.allclose(first, second, atol=1e-3)


def check_object(path: Path, made_with: ObjectCalibration, part: Part, keypoints: Array | None) -> None:
    compared: dict[str, tuple[Any, Any]] = {
        "symmetries": (Symmetries.from_bop(made_with.symmetries).transforms, part.symmetries.transforms),
        "point": (made_with.point, part.point),
    }
    if keypoints is not None and made_with.keypoints is not None:
        compared["keypoints"] = (made_with.keypoints, keypoints)
    changes = [
        f"the {name} of object {made_with.name} changed"
        for name, (then, now) in compared.items()
        if not same_numbers(then, now)
    ]
    if changes:
        raise refusal(path, changes)
