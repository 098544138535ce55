"""Stage: the boxes to work on in a shard's photos, from a detections file or from the ground truth."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from surepose.cache.store import Record, Store
from surepose.errors import InputError
from surepose.io.bop.detections import Detection, read_detections
from surepose.io.bop.syntax import PhotoId
from surepose.io.bop.truth import MIN_VISIBLE, Instance, read_truth
from surepose.io.config import TRUE_BOXES
from surepose.io.dataset import PhotoEntry
from surepose.io.digests import code_digest
from surepose.io.files import write_json
from surepose.io.photos import photo_key


def choose_boxes(
    boxes: Path,
    photos: list[PhotoEntry],
    obj_ids: list[int],
    source: str,
    min_score: float,
    labels: dict[int, str],
    store: str | None,
) -> None:
    """With a list of targets, each gets its best boxes; without one, every box that scores well enough."""
    if source in TRUE_BOXES:
        offered = {ids: _true_boxes(instances, source) for ids, instances in read_truth(labels).items()}
        min_score = MIN_VISIBLE
    else:
        offered = _from_file(Store(store), Path(source), photos)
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


def _from_file(store: Store, path: Path, photos: list[PhotoEntry]) -> dict[PhotoId, list[Detection]]:
    """Through the store: if every shard parsed the whole file, time would grow with the photos squared."""

    def parsed() -> Record:
        rows = [
            (*photo_id, found.obj_id, found.score, found.seconds, *found.box)
            for photo_id, detections in read_detections(path).items()
            for found in detections
        ]
        return {"rows": np.reshape(rows, (-1, 9))}

    rows = store.record("detections", (store.large_file_digest(path), code_digest(__name__)), parsed)["rows"]
    near = np.isin(rows[:, 0], [photo["scene_id"] for photo in photos])
    near &= np.isin(rows[:, 1], [photo["im_id"] for photo in photos])
    offered = defaultdict(list)
    for scene_id, im_id, obj_id, score, seconds, *box in rows[near].tolist():
        offered[int(scene_id), int(im_id)].append(Detection(int(obj_id), score, tuple(box), seconds))
    return offered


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
