"""calibration.json: the sorted scores per object and method, and what they are valid for."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from surepose.errors import InputError
from surepose.io.bop import reading
from surepose.io.files import write_json

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ObjectCalibration:
    name: str
    mesh_name: str  # the file's, without folder or suffix
    mesh: str  # a digest of its content and scale
    symmetries: dict[str, Any]  # in BOP's form; this and the points are in the centred frame
    point: list[float]
    keypoints: list[list[float]] | None
    declined: int
    scores: dict[str, list[float]]  # by method, ascending


@dataclass(frozen=True)
class Calibration:
    fingerprint: dict[str, Any]
    objects: dict[str, ObjectCalibration]  # by object id
    photos: dict[str, dict[str, str]]  # by each calibration photo's digest, those of each object's boxes


def write_calibration(path: Path, calibration: Calibration) -> None:
    document = {"format": "surepose calibration", "version": FORMAT_VERSION, **asdict(calibration)}
    for entry in document["objects"].values():
        # JSON has no infinity.
        entry["scores"] = {
            m: [s if math.isfinite(s) else "inf" for s in v] for m, v in entry["scores"].items()
        }
    write_json(path, document)


def read_calibration(path: Path) -> Calibration:
    with reading(path, "a calibration.json that surepose wrote") as document:
        if document["version"] > FORMAT_VERSION:
            raise InputError(f"{path}: has format {document['version']}, from a later surepose. Upgrade.")
        objects = {
            obj_id: ObjectCalibration(
                **entry | {"scores": {m: _scores(s) for m, s in entry["scores"].items()}}
            )
            for obj_id, entry in document["objects"].items()
        }
        return Calibration(dict(document["fingerprint"]), objects, dict(document["photos"]))


def _scores(values: list[Any]) -> list[float]:
    scores = [float(value) for value in values]
    if not all(score >= 0 for score in scores):
        raise ValueError("a score is negative or NaN")
    return scores
