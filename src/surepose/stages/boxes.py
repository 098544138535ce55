"""Stage: the boxes to work on in a shard's photos, from a detections file or from the ground truth."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from surepose.cache.keys import code_digest
from surepose.cache.records import save_records
from surepose.cache.store import Record, Store
from surepose.io.bop.boxes import chosen_boxes, true_boxes
from surepose.io.bop.detections import ScoredBox, read_detections
from surepose.io.bop.syntax import PhotoId
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import PhotoEntry
from surepose.io.photos import photo_id
from surepose.pose.records import Detection
from surepose.settings.run import TRUE_BOXES
from surepose.stages.shards import Boxed


def choose_boxes(
    boxes: Path,
    photos: list[PhotoEntry],
    obj_ids: list[int],
    source: str,
    min_score: float,
    labels: dict[int, str],
    store: str | None,
) -> None:
    if source in TRUE_BOXES:
        offered = {ids: true_boxes(instances, source) for ids, instances in read_truth(labels).items()}
    else:
        offered = _from_file(Store(store), Path(source), photos)

    def boxed(photo: PhotoEntry) -> Boxed:
        here = offered.get(photo_id(photo), [])
        chosen = chosen_boxes(photo, here, obj_ids, source, min_score)
        seconds = max((each.seconds for each in here), default=0.0)
        return Boxed([Detection(each.obj_id, each.box) for each in chosen], seconds)

    save_records(boxes, map(boxed, photos))


def _from_file(store: Store, path: Path, photos: list[PhotoEntry]) -> dict[PhotoId, list[ScoredBox]]:
    """Through the store: if every shard parsed the whole file, time would grow with the photos squared."""

    def parsed() -> Record:
        rows = [
            (*ids, found.obj_id, found.score, found.seconds, *found.box)
            for ids, detections in read_detections(path).items()
            for found in detections
        ]
        return {"rows": np.reshape(rows, (-1, 9))}

    rows = store.record("detections", (store.large_file_digest(path), code_digest(__name__)), parsed)["rows"]
    near = np.isin(rows[:, 0], [photo["scene_id"] for photo in photos])
    near &= np.isin(rows[:, 1], [photo["im_id"] for photo in photos])
    offered = defaultdict(list)
    for scene_id, im_id, obj_id, score, seconds, *box in rows[near].tolist():
        offered[int(scene_id), int(im_id)].append(ScoredBox(int(obj_id), score, tuple(box), seconds))
    return offered
