"""From a part's poses in labelled photos to its calibration samples: one for each distinct view."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from surepose.calibration.file import Details, Scores
from surepose.geometry.poses import Pose, angle_between, unit
from surepose.io.digests import digest
from surepose.mesh.part import Part
from surepose.pose.records import Outcome
from surepose.settings.estimation import METHODS
from surepose.uncertainty.bounds import can_score, expected_errors, match_to_truth, score
from surepose.uncertainty.observation import Observation

# Views that differ by less make the same errors.
SAME_VIEW_DEG, SAME_VIEW_SHIFT = 2.0, 0.02  # the shift is a share of the distance
UNIT_RATIO = 1.5  # of distances. The nearest two units, cm and inches, differ by 2.54
WRONG_UNIT = (
    "The labels put the part {:.3g} times as far away as the photos do, so a unit is wrong. "
    "Give `cam_t_m2c` in mm, and check the mesh's units."
)
UNLABELLED = (
    "{} poses were found beside the labelled ones, so the photos may show copies that have no label. "
    "Label every copy, or take the others out."
)
WRONG_LABELS = "Some poses were far from every label: check the labels against the photos."


def with_truth(
    part: Part, outcomes: Iterable[Outcome], truths: Sequence[Pose]
) -> Iterator[tuple[Outcome, Observation, Pose | None]]:
    """One part's accepted poses in one photo, each with its true pose, if it has one."""
    accepted = [(outcome, seen) for outcome in outcomes if (seen := outcome.accepted)]
    for (outcome, seen), truth in zip(accepted, match_to_truth(part, [seen for _, seen in accepted], truths)):
        yield outcome, seen, truth


def is_same_view(part: Part, poses: Sequence[Pose], others: Sequence[Pose]) -> bool:
    """Whether each of `poses` is among `others`. A photo with one part taken from a heap is no new view."""

    def is_same(pose: Pose, other: Pose) -> bool:
        return bool(
            np.linalg.norm(pose.t - other.t) < SAME_VIEW_SHIFT * np.linalg.norm(pose.t)
            and angle_between(part.symmetries.twins(pose)[0], other.R).min() < SAME_VIEW_DEG
        )

    return all(any(is_same(pose, other) for other in others) for pose in poses)


class DistinctViews:
    def __init__(self, part: Part):
        self.part = part
        self.views: list[Sequence[Pose]] = []
        self.places = np.zeros((0, 4))  # of every pose so far: where it is, and its view's number

    def is_new(self, poses: Sequence[Pose]) -> bool:
        """A new one is remembered."""
        reach = SAME_VIEW_SHIFT * np.linalg.norm(poses[0].t)
        near = self.places[np.linalg.norm(self.places[:, :3] - poses[0].t, axis=1) < reach, 3].astype(int)
        if any(is_same_view(self.part, poses, self.views[number]) for number in near):
            return False
        self.places = np.r_[self.places, [[*pose.t, len(self.views)] for pose in poses]]
        self.views.append(poses)
        return True


@dataclass
class Samples:
    """Of one part, estimated in one way."""

    part: Part
    by_placement: dict[str, Scores] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    expected_errors: list[list[float]] = field(default_factory=list)
    distance_ratios: list[float] = field(default_factory=list)  # of labels over poses in their direction
    present: int = 0
    found: int = 0
    accepted: int = 0
    declined: int = 0
    spare: int = 0  # false poses in photos whose labelled instances were all found

    def __post_init__(self) -> None:
        self.views = DistinctViews(self.part)

    def add(self, photo: str, placement: str, outcomes: Sequence[Outcome], truths: Sequence[Pose]) -> bool:
        """Whether the photo gave a sample. Its copies err alike, so one is drawn, by the `photo`'s digest."""
        matched = list(with_truth(self.part, outcomes, truths))
        found = sum(truth is not None for *_, truth in matched)
        self.present, self.found = self.present + len(truths), self.found + found
        self.accepted += len(matched)
        self.declined += sum(each.status == "declined" for each in outcomes)
        self.spare += len(matched) - found if truths and found == len(truths) else 0
        for _, seen, _ in matched if truths else []:
            label = max(truths, key=lambda truth: unit(truth.t) @ unit(seen.pose.t))
            self.distance_ratios.append(float(np.linalg.norm(label.t) / np.linalg.norm(seen.pose.t)))
        if not (matched and self.views.is_new(truths or [seen.pose for _, seen, _ in matched])):
            return False
        _, seen, truth = matched[int(digest(photo), 16) % len(matched)]
        for method in METHODS:
            if can_score(seen, method):
                self.by_placement[placement][method].append(score(self.part, seen, method, truth))
        errors = np.r_[expected_errors(self.part, seen), np.linalg.norm(seen.pose.t)]
        self.expected_errors.append([float(f"{value:.4g}") for value in errors])
        return True

    @property
    def scores(self) -> Scores:
        return {m: sorted(s for own in self.by_placement.values() for s in own.get(m, [])) for m in METHODS}

    @property
    def details(self) -> Details:
        placements = {
            name: {method: sorted(scores) for method, scores in own.items()}
            for name, own in (self.by_placement if len(self.by_placement) > 1 else {}).items()
        }
        return Details(
            self.present, self.found, self.accepted, self.expected_errors, placements, self._cause()
        )

    def _cause(self) -> str:
        ratio = float(np.median(self.distance_ratios or [1]))
        if not 1 / UNIT_RATIO < ratio < UNIT_RATIO:
            return WRONG_UNIT.format(ratio)
        if not any(map(math.isinf, self.scores["pose"])):
            return ""
        return UNLABELLED.format(self.spare) if 2 * self.spare >= self.accepted - self.found else WRONG_LABELS
