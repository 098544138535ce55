"""Stages: one object's gallery, and the pose hypotheses of one shard's crops."""

from pathlib import Path

from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.records import load_records, save_records
from surepose.features.extractor import read_feature_maps, seconds_spent
from surepose.io.dataset import ObjectEntry
from surepose.io.files import write_json
from surepose.pose.coarse.propose import propose
from surepose.pose.onboarding.prepared import prepared_parts
from surepose.pose.presets import PRESETS
from surepose.pose.records import Proposal
from surepose.settings.estimation import OnboardingSettings
from surepose.stages.features import crop_features
from surepose.stages.shards import Cropped, Staged, remembered


def build_gallery(
    receipt: Path,
    entry: ObjectEntry,
    settings: OnboardingSettings,
    searched: bool,
    aggregator: Path | None = None,
) -> None:
    (prepared,) = prepared_parts([entry], settings, aggregator).values()
    if searched:
        _ = prepared.objectness
    write_json(receipt, {"key": prepared.key})


def retrieve(
    crops: Path,
    hypotheses: Path,
    objects: list[ObjectEntry],
    settings: OnboardingSettings,
    preset: str,
    aggregator: Path | None = None,
    trained: list[Path] | None = None,
) -> None:
    parts = prepared_parts(objects, settings, aggregator, trained)

    def proposed(photo: Cropped) -> Staged[list[Proposal]]:
        features = crop_features(next(iter(parts.values())).extractor, photo.work)

        def make() -> list[Proposal]:
            pairs = zip(photo.work, read_feature_maps(features, batch=1), strict=True)
            return [
                propose(parts[crop.detection.obj_id], crop, PRESETS[preset], maps) for crop, maps in pairs
            ]

        work = [(parts[crop.detection.obj_id].key, crop.detection, crop.camera) for crop in photo.work]
        ingredients = features.stem, work, preset, code_digest(__name__)
        found = remembered(settings.store, "hypotheses", ingredients, list[Proposal], make)
        return photo.then(found.value, seconds_spent(features) + found.seconds)

    photos = tqdm(load_records([crops], Cropped), "retrieval", mininterval=2, delay=2)
    save_records(hypotheses, map(proposed, photos))
