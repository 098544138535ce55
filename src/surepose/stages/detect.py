"""Stage: the boxes in a shard's photos, from our own detector."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from surepose.cache.store import Record, Store
from surepose.errors import InputError
from surepose.geometry.crops import Photo
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.digests import code_digest, digest, file_digest
from surepose.io.files import write_json
from surepose.io.photos import open_photo, photo_key
from surepose.pose.detection.search import detect
from surepose.pose.onboarding.prepared import Prepared, Preparer
from surepose.pose.shipped import REFINER_WEIGHTS


def detect_boxes(
    boxes: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    templates: Record,
    features: Record,
    store: str | None,
    aggregator: Path | None = None,
    trained: list[Path] | None = None,
) -> None:
    preparer = Preparer(Store(store), templates, features, aggregator, trained)
    prepared = {entry["obj_id"]: preparer.prepare(entry) for entry in objects}
    method = file_digest(REFINER_WEIGHTS), code_digest(__name__)
    chosen: Record = {}
    for entry in tqdm(photos, "detection", mininterval=2, delay=2):
        chosen[photo_key(entry)] = found = Record(seconds=0.0, boxes=[])
        try:
            photo = open_photo(entry)
        except InputError:
            continue  # cutting its crops fails in the same way, and gives the photo its rows
        seen = digest(photo.image, vars(photo.camera))
        for obj_id, each in prepared.items():
            record = preparer.store.record("boxes", (seen, each.key, method), partial(_detect, photo, each))
            found["seconds"] += record["seconds"]
            found["boxes"] += [[obj_id, *box] for box in record["boxes"].tolist()]
    write_json(boxes, chosen)


def _detect(photo: Photo, prepared: Prepared) -> Record:
    started = time.perf_counter()
    return {"boxes": np.reshape(detect(photo, prepared), (-1, 4)), "seconds": time.perf_counter() - started}
