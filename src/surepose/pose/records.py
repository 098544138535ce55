"""What each step of the engine hands to the next. Poses are of a part's centred frame, in the camera's."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from surepose.geometry.crops import Box, CropCamera
from surepose.geometry.poses import Array, Pose
from surepose.pose.refinement.fit import Fit
from surepose.status import Status
from surepose.uncertainty.observation import Observation

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Detection:
    obj_id: int
    box: Box
    pose: Pose | None = None  # as far as the search has refined it


@dataclass(frozen=True, eq=False)
class Crop:
    detection: Detection
    camera: CropCamera
    image: Array


@dataclass(frozen=True, eq=False)
class Proposal:
    detection: Detection
    camera: CropCamera
    hypotheses: list[Pose]  # the likeliest first
    template: int  # the best
    ranking: Array  # (N, 3, 3): the rotations of the best templates, for a second attempt


@dataclass(frozen=True, eq=False)
class Candidate:
    """What refinement made of one crop."""

    detection: Detection
    template: int
    fit: Fit | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """What came of one box or find, or why a part has none."""

    obj_id: int
    status: Status
    message: str = ""
    box: Box | None = None
    observation: Observation | None = None
    appearance: dict[str, float] = field(default_factory=dict)  # for the drift check
    crop: int | None = None  # which of the photo's crops it came from
    template: int | None = None
    instance: int = 0  # its place among the part's, the best first

    @property
    def accepted(self) -> Observation | None:
        """Its pose, if that passed verification."""
        return self.observation if self.status == Status.OK else None


@dataclass(frozen=True, eq=False)
class Scene(Generic[T]):
    """One photo's results. A calibration scores both, so that it can bound a part without the others."""

    alone: list[T]
    together: list[T] | None = None  # where the parts have changed each other's

    @property
    def final(self) -> list[T]:
        return self.alone if self.together is None else self.together
