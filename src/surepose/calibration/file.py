"""calibration.json: the sorted scores per object and method, and what they are valid for."""

import math
from dataclasses import asdict, dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, TypeAdapter, ValidationError

from surepose.calibration.cameras import CameraRecord
from surepose.errors import InputError
from surepose.io.bop.labels import LabelPrecision
from surepose.io.bop.syntax import reading
from surepose.io.files import write_json

FORMAT_VERSION = 3  # 2 is the same without `cameras` and `details`, and calls the object set `company`
AGGREGATOR_FILE = "aggregator.safetensors"
Scores = dict[str, list[Annotated[float, Field(ge=0)]]]  # by method, ascending; one for each distinct view


@dataclass(frozen=True)
class Details:
    """Of one set of scores: what checks them, and what explains them."""

    present: int = 0  # labelled instances in the photos
    found: int = 0  # of those
    accepted: int = 0  # detections, before each distinct view was counted once
    expected_errors: list[list[float]] = field(default_factory=list)  # of each sample, and then its distance
    placements: dict[str, Scores] = field(default_factory=dict)  # where there are several
    cause: str = ""  # the likely one, if there are false samples


@dataclass(frozen=True)
class ObjectCalibration:
    name: str
    mesh_name: str  # the file's, without folder or suffix
    mesh: str  # a digest of its content and scale
    symmetries: dict[str, Any]  # in BOP's form; this and the points are in the centred frame
    point: list[float]
    keypoints: list[list[float]] | None
    declined: int
    scores: Scores  # of the part alone; those of several views are under `joint_method`
    labels: LabelPrecision | None = None  # where the labels state theirs
    together: Scores | None = None  # where the parts in a photo helped each other
    trained: str | None = None  # a digest of the part's own weights
    details: dict[str, Details] = field(default_factory=dict)  # by `way_of`

    def samples(self, method: str, together: bool, views: int = 1) -> tuple[list[float] | None, Details]:
        scores = self.together if together and self.together and views == 1 else self.scores
        details = self.details.get(way_of(scores is self.together, views), Details())
        return scores.get(method if views == 1 else joint_method(views)), details


def way_of(together: bool, views: int = 1) -> str:
    return f"{views} views" if views > 1 else "together" if together else "alone"


def trained_file(obj_id: str) -> str:
    return f"trained/{obj_id}.safetensors"


def joint_method(views: int) -> str:
    return f"pose from {views} views"


@dataclass(frozen=True)
class CalibrationFile:
    fingerprint: dict[str, Any]
    objects: dict[str, ObjectCalibration]  # by object id
    photos: dict[str, dict[str, str]]  # by each calibration photo's digest, those of each object's boxes
    signals: list[dict[str, float]] = field(default_factory=list)  # of each photo, for the drift check
    object_set: list[str] = field(default_factory=list)  # digests of the meshes that `together` holds for
    cameras: list[CameraRecord] = field(default_factory=list)
    path: Path = field(default=Path("calibration"), compare=False)  # where it was read
    weights: dict[str, Path] = field(default_factory=dict, compare=False)  # those not yet saved beside it

    @property
    def weights_needed(self) -> list[str]:
        """The files that belong beside it."""
        own = [trained_file(obj_id) for obj_id, each in self.objects.items() if each.trained]
        return own + [AGGREGATOR_FILE] * bool(self.fingerprint.get("aggregator weights"))

    def weights_file(self, name: str) -> Path:
        return self.weights.get(name, self.path.parent / name)

    @property
    def has_samples(self) -> bool:
        """Whether any pose in its photos was of a labelled instance."""
        lists = (s for each in self.objects.values() for s in (each.scores | (each.together or {})).values())
        return any(math.isfinite(score) for scores in lists for score in scores)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        with reading(Path(path), "a calibration.json that surepose wrote") as document:
            if (version := document["version"]) > FORMAT_VERSION:
                raise InputError(f"{path}: has format {version}, from a later surepose. Upgrade.")
            if version < 2:
                raise ValueError(f"no release wrote format {version}")
            if version == 2:
                document["object_set"] = document.pop("company")
            try:
                read = TypeAdapter(CalibrationFile).validate_python(document | {"path": path, "weights": {}})
            except ValidationError as error:
                first = error.errors()[0]
                raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
        return cls(**vars(read))

    def save(self, path: str | PathLike[str]) -> None:
        stored = {each.name for each in fields(CalibrationFile) if each.compare}
        content = {name: value for name, value in asdict(self).items() if name in stored}
        write_json(
            Path(path), {"format": "surepose calibration", "version": FORMAT_VERSION, **_finite(content)}
        )


def _finite(value: Any) -> Any:
    """JSON has no infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return "inf" if value == math.inf else value
