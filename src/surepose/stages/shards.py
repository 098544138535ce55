"""What the stages of a shard hand on: a record for each photo, in the shard's order."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from surepose.cache.records import load_records
from surepose.cache.store import Store
from surepose.calibration.cameras import CameraRecord
from surepose.io.bop.syntax import PhotoId
from surepose.io.tables import read_table
from surepose.pose.records import Crop, Detection, Outcome, Scene

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Boxed:
    detections: list[Detection]
    seconds: float


@dataclass(frozen=True, eq=False)
class PhotoInfo:
    id: PhotoId
    failures: list[Outcome]  # of the boxes that gave no crop
    camera: CameraRecord | None = None  # None if the photo could not be read
    digest: str = ""
    boxes: dict[str, str] = field(default_factory=dict)  # a digest of each object's


@dataclass(frozen=True, eq=False)
class Timed(Generic[T]):
    value: T
    seconds: float


@dataclass(frozen=True, eq=False)
class Staged(Generic[T]):
    info: PhotoInfo
    work: T
    seconds: float  # spent on the photo so far

    def then(self, work: U, seconds: float = 0.0) -> "Staged[U]":
        return replace(self, work=work, seconds=self.seconds + seconds)  # type: ignore[arg-type, return-value]


Cropped = Staged[list[Crop]]
Observed = Staged[Scene[Outcome]]


def remembered(
    store: str | None, kind: str, ingredients: Any, of: type[T], make: Callable[[], T]
) -> Timed[T]:
    """A step's result for one photo, and the time that it took when it was first made."""

    def timed() -> Timed[T]:
        started = time.perf_counter()
        return Timed(make(), time.perf_counter() - started)

    return Store(store).typed(kind, ingredients, Timed[of], timed)  # type: ignore[valid-type]


def observed(shards: Iterable[Path]) -> Iterator[Observed]:
    return load_records(shards, Observed)


def final_outcomes(shards: Iterable[Path]) -> Iterator[tuple[PhotoId, list[Outcome]]]:
    return ((photo.info.id, photo.work.final) for photo in observed(shards))


def photos_with_role(split: Path, role: str) -> set[PhotoId]:
    table = read_table(split)
    chosen = table[table.role == role]
    return set(zip(chosen.scene_id.tolist(), chosen.im_id.tolist()))
