"""Stages: one object's gallery, and the pose hypotheses of one shard's crops."""

import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from surepose.cache.store import Record, Store, load, save
from surepose.features.extractor import read_feature_maps, seconds_spent
from surepose.geometry.crops import CropCamera
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import code_digest
from surepose.io.files import write_json
from surepose.pose.coarse.propose import propose
from surepose.pose.onboarding.prepared import Prepared, Preparer
from surepose.pose.presets import PRESETS
from surepose.stages.features import crop_features


def build_gallery(
    receipt: Path,
    entry: ObjectEntry,
    templates: Record,
    features: Record,
    detecting: bool,
    store: str | None,
    aggregator: Path | None = None,
) -> None:
    prepared = Preparer(Store(store), templates, features, aggregator).prepare(entry)
    if detecting:
        _ = prepared.objectness
    write_json(receipt, {"key": prepared.key})


def retrieve(
    crops: Path,
    hypotheses: Path,
    objects: list[ObjectEntry],
    templates: Record,
    features: Record,
    preset: str,
    store: str | None,
    aggregator: Path | None = None,
    trained: list[Path] | None = None,
) -> None:
    preparer = Preparer(Store(store), templates, features, aggregator, trained)
    entries = {entry["obj_id"]: entry for entry in objects}
    prepared = cache(lambda obj_id: preparer.prepare(entries[obj_id]))
    photos = load(crops)
    for photo in tqdm(photos.values(), "retrieval", mininterval=2, delay=2):
        feature_maps = crop_features(preparer.extractor, photo)
        cut = [found for found in photo["detections"].values() if found.pop("crop", None) is not None]
        work = [(prepared(found["obj_id"]), found["crop_camera"]) for found in cut]
        ingredients = (
            feature_maps.stem,
            [(each.key, crop_camera) for each, crop_camera in work],
            preset,
            code_digest(__name__),
        )
        result = preparer.store.record(
            "hypotheses", ingredients, partial(_propose, feature_maps, work, preset)
        )
        for found, proposed in zip(cut, result["proposed"].values()):
            found |= proposed
        photo["seconds"] += seconds_spent(feature_maps) + result["seconds"]
    save(hypotheses, photos)


def _propose(feature_maps: Path, work: list[tuple[Prepared, Record]], preset: str) -> Record:
    started = time.perf_counter()
    proposed = {}
    for number, (crop_feature_maps, (prepared, crop_camera)) in enumerate(
        zip(read_feature_maps(feature_maps, batch=1), work, strict=True)
    ):
        proposal = propose(prepared, crop_feature_maps, CropCamera(**crop_camera), PRESETS[preset])
        matrices = np.array([pose.matrix for pose in proposal.hypotheses])
        proposed[str(number)] = proposal._asdict() | {"hypotheses": matrices}
    return {"proposed": proposed, "seconds": time.perf_counter() - started}
