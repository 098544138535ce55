"""Stage: cut a shard's crops. It starts the record of each photo, which later stages hand on."""

import logging
import time
from collections import Counter
from pathlib import Path

from tqdm import tqdm

from surepose.cache.records import load_records, save_records
from surepose.calibration.cameras import CameraRecord
from surepose.calibration.fingerprint import boxes_digests
from surepose.errors import InputError
from surepose.io.dataset import PhotoEntry
from surepose.io.digests import digest
from surepose.io.photos import camera_of, expected_in, open_photo, photo_id
from surepose.pose.detection.boxes import cut
from surepose.pose.records import Outcome
from surepose.stages.shards import Boxed, Cropped, PhotoInfo, Staged
from surepose.status import Status

log = logging.getLogger(__name__)


def cut_crops(boxes: Path, crops: Path, photos: list[PhotoEntry], obj_ids: list[int], size: int) -> None:
    pairs = zip(tqdm(photos, "crops", mininterval=2, delay=2), load_records([boxes], Boxed), strict=True)
    save_records(crops, (_cropped(entry, boxed, obj_ids, size) for entry, boxed in pairs))


def _cropped(entry: PhotoEntry, boxed: Boxed, obj_ids: list[int], size: int) -> Cropped:
    started = time.perf_counter()
    camera_of(entry)  # a bad camera file stops the run, where a bad photo costs only its own rows
    try:
        photo = open_photo(entry)
    except InputError as error:
        log.warning("%s", error)
        lost = Counter(expected_in(entry) or obj_ids).elements()
        failures = [Outcome(obj_id, Status.UNREADABLE_PHOTO, str(error)) for obj_id in lost]
        return Staged(PhotoInfo(photo_id(entry), failures), [], boxed.seconds)
    crops, failures = cut(photo, boxed.detections, size)
    camera, boxes = CameraRecord.of(photo.camera, photo.image), boxes_digests(boxed.detections, obj_ids)
    info = PhotoInfo(photo_id(entry), failures, camera, digest(photo.image), boxes)
    return Staged(info, crops, boxed.seconds + time.perf_counter() - started)
