"""Stages: the backbone's features of one object's templates, or of one shard's crops."""

from pathlib import Path

import numpy as np

from surepose.cache.records import load_records
from surepose.cache.store import Store
from surepose.features.extractor import Extractor
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import digest
from surepose.io.files import write_json
from surepose.pose.onboarding.parts import part_of
from surepose.pose.records import Crop
from surepose.render.templates import templates_of
from surepose.settings.estimation import FeatureSettings, OnboardingSettings
from surepose.stages.shards import Cropped


def embed_templates(receipt: Path, entry: ObjectEntry, settings: OnboardingSettings) -> None:
    store = Store(settings.store)
    rendered = templates_of(store, part_of(store, entry), settings.templates)
    write_json(receipt, {"file": str(Extractor(store, settings.features).of_templates(rendered))})


def embed_crops(crops: Path, receipt: Path, features: FeatureSettings, store: str | None) -> None:
    extractor = Extractor(Store(store), features)
    write_json(
        receipt, [str(crop_features(extractor, photo.work)) for photo in load_records([crops], Cropped)]
    )


def crop_features(extractor: Extractor, crops: list[Crop]) -> Path:
    """One file a photo, so that adding photos leaves the others' features alone."""
    images = np.array([crop.image for crop in crops])
    return extractor.cached(digest(images), len(images), images)
