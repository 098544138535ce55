"""A run's settings: those of estimation, and those that only the workflow has."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from surepose.settings.datasets import BopDataset, DatasetSettings
from surepose.settings.estimation import BoundSettings, FeatureSettings, PoseSettings
from surepose.settings.model import (
    ANY_CASE,
    DISTINCT,
    Count,
    Model,
    Natural,
    PathText,
    Positive,
    Probability,
    Text,
    path_or,
)

TRUE_BOXES = ("gt", "gt_visible")
AggregatorKind = Annotated[Literal["none", "vanilla", "nonlinear", "context"], ANY_CASE]
TrainingData = Annotated[Literal["renders", "photos", "both"], ANY_CASE]


class AggregatorSettings(Model):
    kind: AggregatorKind = "none"
    weights: PathText | None = None
    channels: Annotated[int, Field(ge=2, le=256)] = 64
    data: TrainingData = "renders"
    photos: BopDataset | None = None
    renders: Count = 300
    epochs: Count = 20
    learning_rate: Positive = 1e-3
    batch: Annotated[int, Field(ge=2)] = 16
    seed: Natural = 0

    @property
    def trains(self) -> bool:
        return self.kind != "none" and not self.weights

    @model_validator(mode="after")
    def _has_its_photos(self) -> Self:
        if self.trains and self.data != "renders" and not self.photos:
            raise ValueError(
                f"`aggregator.data: {self.data}` needs `aggregator.photos`, a labelled BOP dataset."
            )
        return self


class RefinerTraining(Model):
    steps: Annotated[list[Count], Field(min_length=1)] = [7400, 10600]
    shapes: Count = 12000
    batch: Annotated[int, Field(ge=4)] = 384
    seed: Natural = 0


class RetrievalBenchmark(Model):
    backbones: dict[Annotated[Text, Field(pattern=r"^\w+$")], FeatureSettings] = {}
    aggregators: Annotated[list[AggregatorKind], Field(min_length=1), DISTINCT] = [
        "none",
        "vanilla",
        "nonlinear",
        "context",
    ]
    data: TrainingData = "both"
    test_fraction: Probability = 0.1
    occluded: BopDataset | None = None


class Split(Model):
    calibration_fraction: Annotated[float, Field(gt=0, le=1)] = 0.5
    seed: Natural = 0


class Settings(PoseSettings, BoundSettings):
    """All that takes effect outside the workflow too."""

    aggregator: AggregatorSettings = Field(default_factory=AggregatorSettings)


class RunSettings(Settings):
    name: Annotated[Text, Field(max_length=100)]
    dataset: DatasetSettings
    boxes: Annotated[Text, path_or(*TRUE_BOXES, "detect")] = "detect"
    min_box_score: float = 0.3
    calibration: Annotated[Text, path_or("split", "none")] = "split"
    split: Split = Field(default_factory=Split)
    refiner_training: RefinerTraining = Field(default_factory=RefinerTraining)
    retrieval_benchmark: RetrievalBenchmark = Field(default_factory=RetrievalBenchmark)
    shard_size: Count = 25

    @field_validator("name")
    @classmethod
    def _names_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"""\w[^\x00-\x1f/\\{}"'`$<>|;&*?]*""", name):
            raise ValueError(
                "It names a folder, so start it with a letter or digit, "
                "and leave out slashes, quotes and shell signs."
            )
        return name

    @property
    def box_file(self) -> str | None:
        return None if self.boxes in (*TRUE_BOXES, "detect") else self.boxes

    @property
    def calibration_file(self) -> str | None:
        return None if self.calibration in ("split", "none") else self.calibration


WORKFLOW_ONLY = [key for key in RunSettings.model_fields if key not in Settings.model_fields]
