"""The status of each pose. It is decided here alone, alike in calibration and in use."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from surepose.geometry.crops import Box
from surepose.pose.records import Outcome
from surepose.status import Status

FOUND = 0.5  # a search offers many wrong poses, so it reports none under this, whatever `decline_below` is
NOT_FOUND = "The object was not found in the photo."
NO_POSE = "No pose that puts the object in the photo fits the box."
NO_BOX = "No box was given for this target."
LOOSE = 1.8  # a box's length over its part's
CORNERS = "The box may be two corners: give x, y, width, height."
DISAGREEMENT = (
    "Fewer than two views show the part in one place. Check that it stood still, "
    "and that each pose leads from the camera to the world."
)


def verdict(score: float, decline_below: float) -> tuple[Status, str]:
    if score >= decline_below:
        return Status.OK, ""
    return Status.DECLINED, f"The score is under {decline_below:g}, so the pose may be wrong."


def verdict_in_box(score: float, decline_below: float, given: Box, posed: Box) -> tuple[Status, str]:
    """Two corners taken for a corner and a size make a box far too large, in which any pose is chance."""
    status, message = verdict(score, decline_below)
    if not (given[2] > given[0] and given[3] > given[1]):
        return status, message
    if status == Status.OK and decline_below and max(given[2:]) > LOOSE * max(posed[2:]):
        status, message = Status.DECLINED, "The box is far larger than the part at this pose."
    return status, message and f"{message} {CORNERS}"


def of_search(posed: Iterable[Outcome], obj_ids: Iterable[int], expected: Mapping[int, int]) -> list[Outcome]:
    """Each part's finds, or else one row to say that it has none. That row keeps the best guess only for a
    part that is `expected` to be there, as BOP asks."""
    ranked, kept = in_order(each for each in posed if each.observation), []
    for obj_id in obj_ids:
        own = [each for each in ranked if each.obj_id == obj_id]
        guess = own[0] if own and obj_id in expected else Outcome(obj_id, Status.NOT_FOUND)
        finds = [each for each in own if _score(each) >= FOUND]
        kept += finds or [replace(guess, status=Status.NOT_FOUND, message=NOT_FOUND)]
    return kept


def with_unboxed(outcomes: list[Outcome], expected: Mapping[int, int]) -> list[Outcome]:
    missing = Counter(expected) - Counter(each.obj_id for each in outcomes)
    return outcomes + [Outcome(obj_id, Status.NO_BOX, NO_BOX) for obj_id in missing.elements()]


def in_order(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """By part, the best first, and numbered so."""
    counts, ordered = Counter[int](), []
    for each in sorted(outcomes, key=lambda each: (each.obj_id, -_score(each))):
        ordered.append(replace(each, instance=counts[each.obj_id]))
        counts[each.obj_id] += 1
    return ordered


def _score(outcome: Outcome) -> float:
    return outcome.observation.score if outcome.observation else -1.0
