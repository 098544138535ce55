"""Stage: the engine's search, in a shard's photos."""

from functools import partial
from pathlib import Path

from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.records import save_records
from surepose.errors import InputError
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.digests import digest
from surepose.io.photos import open_photo
from surepose.pose.detection.search import detect
from surepose.pose.onboarding.prepared import prepared_parts
from surepose.pose.records import Detection
from surepose.pose.shipped import shipped_digests
from surepose.settings.estimation import OnboardingSettings
from surepose.stages.shards import Boxed, remembered


def detect_boxes(
    boxes: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    settings: OnboardingSettings,
    aggregator: Path | None = None,
    trained: list[Path] | None = None,
) -> None:
    parts = prepared_parts(objects, settings, aggregator, trained).values()
    method = shipped_digests(), code_digest(__name__)

    def boxed(entry: PhotoEntry) -> Boxed:
        try:
            photo = open_photo(entry)
        except InputError:
            return Boxed([], 0.0)  # cutting its crops fails in the same way, and gives the photo its rows
        seen = digest(photo.image, vars(photo.camera))
        found = [
            remembered(
                settings.store,
                "boxes",
                (seen, each.key, method),
                list[Detection],
                partial(detect, photo, each),
            )
            for each in parts
        ]
        return Boxed([d for each in found for d in each.value], sum(each.seconds for each in found))

    save_records(boxes, map(boxed, tqdm(photos, "detection", mininterval=2, delay=2)))
