"""Stage: each of a shard's poses gets its status, and the keypoints and signals that bounds need."""

from pathlib import Path

from surepose.cache.records import load_records, save_records
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.keypoint_detections import read_keypoint_detections
from surepose.io.photos import expected_in, open_photo
from surepose.pose.engine import Request, observe
from surepose.pose.onboarding.prepared import prepared_parts
from surepose.pose.outcomes import in_order
from surepose.pose.records import Candidate, Scene
from surepose.settings.estimation import PoseSettings
from surepose.stages.shards import Observed, Staged


def observe_shard(
    fits: Path,
    observations: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    settings: PoseSettings,
    searched: bool,
    trained: list[Path] | None = None,
) -> None:
    parts = prepared_parts(objects, settings, trained=trained, keypoints=settings.keypoints)
    file = settings.keypoints.detections
    detected = read_keypoint_detections(Path(file)) if file else {}

    def observed(entry: PhotoEntry, photo: Staged[Scene[Candidate]]) -> Observed:
        if not photo.info.camera:
            return photo.then(Scene(in_order(photo.info.failures)))
        offered = {obj_id: detected.get((*photo.info.id, obj_id), []) for obj_id in parts}
        request = Request(searched, expected_in(entry), with_keypoints=True, offered=offered)
        return photo.then(
            observe(open_photo(entry), parts, settings, request, photo.work, photo.info.failures)
        )

    save_records(observations, map(observed, photos, load_records([fits], Staged[Scene[Candidate]])))
