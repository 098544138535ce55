"""calibration.json: the sorted scores per object and method, and what they are valid for."""

import math
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from surepose.errors import InputError
from surepose.io.bop.labels import LabelPrecision
from surepose.io.bop.syntax import reading
from surepose.io.files import write_json

FORMAT_VERSION = 2


@dataclass(frozen=True)
class ObjectCalibration:
    name: str
    mesh_name: str  # the file's, without folder or suffix
    mesh: str  # a digest of its content and scale
    symmetries: dict[str, Any]  # in BOP's form; this and the points are in the centred frame
    point: list[float]
    keypoints: list[list[float]] | None
    declined: int
    scores: dict[str, list[float]]  # by method, ascending; those of several views are under `joint_method`
    labels: LabelPrecision | None = None  # where the labels state theirs
    together: dict[str, list[float]] | None = None  # scores where the parts in a photo helped each other
    trained: str | None = None  # a digest of the part's own weights

    def as_in_run(self) -> "ObjectCalibration":
        """With the scores that apply to the run whose results folder holds this calibration."""
        return replace(self, scores=self.scores | (self.together or {}))


@dataclass(frozen=True)
class Calibration:
    fingerprint: dict[str, Any]
    objects: dict[str, ObjectCalibration]  # by object id
    photos: dict[str, dict[str, str]]  # by each calibration photo's digest, those of each object's boxes
    signals: list[dict[str, float]] = field(default_factory=list)  # of each photo, for the drift check
    company: list[str] = field(default_factory=list)  # digests of the meshes that `together` holds for


def joint_method(views: int) -> str:
    return f"pose from {views} views"


def write_calibration(path: Path, calibration: Calibration) -> None:
    document = {"format": "surepose calibration", "version": FORMAT_VERSION, **asdict(calibration)}
    for entry in document["objects"].values():
        # JSON has no infinity.
        for name in ("scores", "together"):
            entry[name] = entry[name] and {
                m: [s if math.isfinite(s) else "inf" for s in v] for m, v in entry[name].items()
            }
    write_json(path, document)


def read_calibration(path: Path) -> Calibration:
    with reading(path, "a calibration.json that surepose wrote") as document:
        if document["version"] > FORMAT_VERSION:
            raise InputError(f"{path}: has format {document['version']}, from a later surepose. Upgrade.")
        objects = {
            obj_id: ObjectCalibration(
                **entry
                | {
                    "scores": _scores(entry["scores"]),
                    "together": entry.get("together") and _scores(entry["together"]),
                    "labels": entry.get("labels") and LabelPrecision(**entry["labels"]),
                }
            )
            for obj_id, entry in document["objects"].items()
        }
        signals = [
            {name: float(value) for name, value in each.items()} for each in document.get("signals", [])
        ]
        photos, company = dict(document["photos"]), list(document.get("company", []))
        return Calibration(dict(document["fingerprint"]), objects, photos, signals, company)


def _scores(by_method: dict[str, list[Any]]) -> dict[str, list[float]]:
    scores = {method: list(map(float, values)) for method, values in by_method.items()}
    if not all(score >= 0 for values in scores.values() for score in values):
        raise ValueError("a score is negative or NaN")
    return scores
