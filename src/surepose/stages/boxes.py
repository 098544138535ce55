"""Stage: the boxes to work on in a shard's photos, from a detections file or from the ground truth."""

from pathlib import Path

from surepose.errors import InputError
from surepose.io.config import TRUE_BOXES
from surepose.io.dataset import PhotoEntry
from surepose.io.detections import Detection, read_detections
from surepose.io.files import write_json
from surepose.io.photos import photo_key
from surepose.io.truth import MIN_VISIBLE, Instance, read_truth


def choose_boxes(
    boxes: Path,
    photos: list[PhotoEntry],
    obj_ids: list[int],
    source: str,
    min_score: float,
    labels: dict[int, str],
) -> None:
    """With a list of targets, each gets its best boxes; without one, every box that scores well enough."""
    if source in TRUE_BOXES:
        offered = {ids: _true_boxes(instances, source) for ids, instances in read_truth(labels).items()}
        min_score = MIN_VISIBLE
    else:
        offered = read_detections(Path(source))
    chosen = {}
    for photo in photos:
        here = [
            found for found in offered.get((photo["scene_id"], photo["im_id"]), []) if found.obj_id in obj_ids
        ]
        if photo["targets"] is None:
            kept = [found for found in here if found.score >= min_score]
        else:
            kept = [
                found
                for obj_id, count in photo["targets"].items()
                for found in [each for each in here if each.obj_id == int(obj_id)][:count]
            ]
        seconds = max((found.seconds for found in here), default=0.0)
        chosen[photo_key(photo)] = {"seconds": seconds, "boxes": [[f.obj_id, *f.box] for f in kept]}
    write_json(boxes, chosen)


def _true_boxes(instances: list[Instance], source: str) -> list[Detection]:
    found = []
    for instance in instances:
        box = instance.box if source == "gt" else instance.visible_box
        if box is None:
            raise InputError(
                f"`boxes: {source}` needs each scene's scene_gt_info.json. Add it, or change `boxes`."
            )
        x, y, width, height = box
        found.append(Detection(instance.obj_id, instance.visible_fraction, (x, y, width, height)))
    return sorted(found, key=lambda each: -each.score)
