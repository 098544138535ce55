"""Stage: cut a shard's crops. It starts the record of each photo, which later stages add to."""

import logging
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from surepose.cache.store import Record, save
from surepose.errors import InputError
from surepose.geometry.crops import Box, Photo, crop_camera_on_box
from surepose.io.dataset import PhotoEntry
from surepose.io.digests import digest
from surepose.io.documents import read_json
from surepose.io.photos import camera_of, open_photo, photo_key
from surepose.pose.detection.boxes import box_fault

log = logging.getLogger(__name__)


def cut_crops(boxes: Path, crops: Path, photos: list[PhotoEntry], obj_ids: list[int], size: int) -> None:
    chosen = read_json(boxes)
    progress = tqdm(photos, "crops", mininterval=2, delay=2)
    save(
        crops, {photo_key(entry): _cut(entry, chosen[photo_key(entry)], obj_ids, size) for entry in progress}
    )


def _cut(entry: PhotoEntry, chosen: Record, obj_ids: list[int], size: int) -> Record:
    started = time.perf_counter()
    by_object = {
        str(obj_id): digest([box for box in chosen["boxes"] if box[0] == obj_id]) for obj_id in obj_ids
    }
    record: Record = {"K": camera_of(entry).K, "boxes_digest": by_object}
    targets = {int(obj_id): count for obj_id, count in (entry["targets"] or {}).items()}
    detections: list[Record]
    try:
        photo = open_photo(entry)
    except InputError as error:
        log.warning("%s", error)
        lost = Counter(targets or obj_ids).elements()
        detections = [{"obj_id": each, "status": "unreadable_photo", "message": str(error)} for each in lost]
    else:
        record |= {"digest": digest(photo.image), "width": photo.image.shape[1]}
        detections = [_detection(photo, obj_id, tuple(box), size) for obj_id, *box in chosen["boxes"]]
        unboxed = Counter(targets) - Counter(found["obj_id"] for found in detections)
        detections += [{"obj_id": each, "status": "no_box"} for each in unboxed.elements()]
    seconds = chosen["seconds"] + time.perf_counter() - started
    return record | {"detections": {str(n): found for n, found in enumerate(detections)}, "seconds": seconds}


def _detection(photo: Photo, obj_id: int, box: Box, size: int) -> Record:
    if fault := box_fault(photo, box):
        return {"obj_id": obj_id, "box": box, "status": fault}
    crop_camera = crop_camera_on_box(photo.camera, box, size)
    return {
        "obj_id": obj_id,
        "box": box,
        "status": "ok",
        "crop_camera": asdict(crop_camera),
        "crop": photo.crop(crop_camera),
    }
