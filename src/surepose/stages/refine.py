"""Stage: refine a shard's hypotheses into one pose for each box, each part alone and then all together."""

from pathlib import Path

from tqdm import tqdm

from surepose.cache.keys import code_digest
from surepose.cache.records import load_records, save_records
from surepose.features.devices import number_format
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.photos import open_photo
from surepose.pose.engine import refine
from surepose.pose.onboarding.prepared import prepared_parts
from surepose.pose.presets import PRESETS
from surepose.pose.records import Candidate, Proposal, Scene
from surepose.pose.shipped import shipped_digests
from surepose.settings.estimation import OnboardingSettings
from surepose.stages.shards import Staged, remembered


def refine_shard(
    hypotheses: Path,
    fits: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    settings: OnboardingSettings,
    preset: str,
    searched: bool,
    table: list[int] | None,
    trained: list[Path] | None = None,
) -> None:
    parts = prepared_parts(objects, settings, trained=trained)
    method = preset, searched, table, number_format(), shipped_digests(), code_digest(__name__)

    def refined(entry: PhotoEntry, photo: Staged[list[Proposal]]) -> Staged[Scene[Candidate]]:
        if not photo.work:
            return photo.then(Scene([]))
        work = [(parts[each.detection.obj_id].refinement_key, each) for each in photo.work]
        found = remembered(
            settings.store,
            "fits",
            (photo.info.digest, photo.info.camera, work, method),
            Scene[Candidate],
            lambda: refine(open_photo(entry), parts, photo.work, PRESETS[preset], searched, table),
        )
        return photo.then(found.value, found.seconds)

    progress = tqdm(photos, "refinement", mininterval=2, delay=2)
    save_records(fits, map(refined, progress, load_records([hypotheses], Staged[list[Proposal]])))
