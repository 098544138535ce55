"""labels.json: how a dataset's labels were made, and how far off they may be."""

from dataclasses import dataclass
from pathlib import Path

from surepose.errors import InputError
from surepose.io.bop.syntax import reading

FILE_NAME = "labels.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class LabelPrecision:
    made_on: str
    rotation_deg: float
    translation_mm: float  # at the centre of the mesh's bounding box

    def __post_init__(self) -> None:
        if not (0 <= self.rotation_deg <= 180 and 0 <= self.translation_mm < float("inf")):
            raise ValueError("the labels' precision is negative or not finite")


def precision_in(dataset: Path) -> dict[int, LabelPrecision]:
    """By object id, where the dataset states it."""
    if not (path := dataset / FILE_NAME).is_file():
        return {}
    with reading(path, "a labels.json that surepose wrote") as document:
        if document.get("version", 1) > FORMAT_VERSION:
            raise InputError(f"{path}: has format {document['version']}, from a later surepose. Upgrade.")
        return {int(obj_id): LabelPrecision(**each) for obj_id, each in document["precision"].items()}
