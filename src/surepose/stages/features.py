"""Stages: the backbone's features of one object's templates, or of one shard's crops."""

from pathlib import Path

import numpy as np

from surepose.cache.store import Record, Store, load
from surepose.features.extractor import Extractor
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import digest
from surepose.io.files import write_json
from surepose.pose.onboarding.parts import part_of
from surepose.render.templates import templates_of


def embed_templates(
    receipt: Path, entry: ObjectEntry, templates: Record, features: Record, store: str | None
) -> None:
    cache = Store(store)
    rendered = templates_of(cache, part_of(cache, entry), templates)
    write_json(receipt, {"file": str(Extractor(cache, features).of_templates(rendered))})


def embed_crops(crops: Path, receipt: Path, features: Record, store: str | None) -> None:
    extractor = Extractor(Store(store), features)
    write_json(receipt, {key: str(crop_features(extractor, photo)) for key, photo in load(crops).items()})


def crop_features(extractor: Extractor, photo: Record) -> Path:
    """One file a photo, so that adding photos leaves the others' features alone."""
    images = np.array([found["crop"] for found in photo["detections"].values() if "crop" in found])
    return extractor.cached(digest(images), len(images), images)
