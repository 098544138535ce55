"""Which boxes of a detections file, or of the ground truth, are worked on."""

from collections.abc import Collection, Sequence

from surepose.errors import InputError
from surepose.io.bop.detections import ScoredBox
from surepose.io.bop.truth import MIN_VISIBLE, Instance
from surepose.io.dataset import PhotoEntry
from surepose.settings.run import TRUE_BOXES


def true_boxes(instances: Sequence[Instance], source: str) -> list[ScoredBox]:
    """The most visible first."""
    found = []
    for instance in instances:
        box = instance.box if source == "gt" else instance.visible_box
        if box is None:
            raise InputError(
                f"`boxes: {source}` needs each scene's scene_gt_info.json. Add it, or change `boxes`."
            )
        x, y, width, height = box
        found.append(ScoredBox(instance.obj_id, instance.visible_fraction, (x, y, width, height)))
    return sorted(found, key=lambda each: -each.score)


def chosen_boxes(
    photo: PhotoEntry, offered: Sequence[ScoredBox], obj_ids: Collection[int], source: str, min_score: float
) -> list[ScoredBox]:
    """With a list of targets, each gets its best boxes; without one, every box that scores well enough."""
    if photo["targets"] is None:
        least = MIN_VISIBLE if source in TRUE_BOXES else min_score
        return [each for each in offered if each.obj_id in obj_ids and each.score >= least]
    return [
        found
        for obj_id, count in photo["targets"].items()
        for found in [each for each in offered if each.obj_id == int(obj_id)][:count]
    ]


def box_source(photo: PhotoEntry, source: str, min_score: float) -> str:
    """Its kind, and the rule that picks boxes from it, which sets how many are false."""
    if source in (*TRUE_BOXES, "detect"):
        return source
    return (
        f"a file's from score {min_score:g}" if photo["targets"] is None else "a file's best for each target"
    )
