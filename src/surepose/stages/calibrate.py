"""Stage: calibration.json, scored on the calibration photos or taken over from an earlier run."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from surepose.cache.records import load_records
from surepose.calibration.bounder import NO_CALIBRATION, bounders_of
from surepose.calibration.file import CalibrationFile
from surepose.calibration.fingerprint import (
    check_cameras,
    check_fingerprint,
    check_objects,
    fingerprint,
    refusal,
)
from surepose.calibration.fitting import LabelledScene, fitted
from surepose.calibration.summary import summary
from surepose.calibration.teamwork import Teamwork
from surepose.errors import InputError
from surepose.io.bop.labels import precision_in
from surepose.io.bop.truth import read_truth
from surepose.io.dataset import ObjectEntry
from surepose.pose.onboarding.prepared import Prepared, prepared_parts
from surepose.settings.estimation import BoundSettings, PoseSettings
from surepose.settings.run import TRUE_BOXES
from surepose.stages.shards import Cropped, observed, photos_with_role

log = logging.getLogger(__name__)


def calibrate(
    shards: list[Path],
    split: Path,
    calibration: Path,
    published: Path,
    objects: list[ObjectEntry],
    labels: dict[int, str],
    root: Path | None,
    views: int,
    box_source: str,
    earlier: Path | None,
    teamwork: Teamwork,
    settings: PoseSettings,
    bounds: BoundSettings,
    aggregator: Path | None = None,
    joints: list[Path] | None = None,
    trained: list[Path] | None = None,
) -> None:
    """`shards` are observations to score or, with an `earlier` calibration, crops to check it on.

    Later jobs read `calibration`. `published` is the user's, and only a new calibration replaces a good one.
    """
    parts = prepared_parts(objects, settings, aggregator, trained, settings.keypoints)
    if earlier:
        result = _taken_over(earlier, shards, parts, settings, box_source)
    else:
        files = dict.fromkeys(shards, 1) | dict.fromkeys(joints or [], views)
        scenes = _labelled(files, split, labels)
        result = fitted(parts, settings, box_source, scenes, precision_in(root) if root else {})
    result.save(calibration)
    if (earlier or not result.has_samples) and _is_good(published):
        log.warning("%s is kept from an earlier run, since this one calibrates nothing.", published)
    else:
        result.save(published)
    lines = [teamwork.note, "" if result.objects else f"No bounds. {NO_CALIBRATION}"]
    for bounder in bounders_of(result, objects, bounds, teamwork.together, settings.store).values():
        lines += summary(bounder)
    log.warning("%s", "\n".join(filter(None, lines)))


def _labelled(files: dict[Path, int], split: Path, labels: dict[int, str]) -> Iterator[LabelledScene]:
    """`files` has the number of views in each file's poses."""
    truth = read_truth(labels)
    # A photo that scene_gt.json does not list is unlabelled, not empty.
    chosen = photos_with_role(split, "calibration") & truth.keys()
    for path, views in files.items():
        for photo in observed([path]):
            if (info := photo.info).id in chosen and info.camera:
                poses = defaultdict(list)
                for instance in truth[info.id]:
                    poses[instance.obj_id].append(instance.rigid_pose)
                yield LabelledScene(
                    photo.work, poses, info.digest, info.camera, str(info.id[0]), info.boxes, views
                )


def _taken_over(
    path: Path, crops: list[Path], parts: dict[int, Prepared], settings: PoseSettings, box_source: str
) -> CalibrationFile:
    earlier, photos = CalibrationFile.load(path), [each.info for each in load_records(crops, Cropped)]
    check_fingerprint(earlier, fingerprint(parts, settings, box_source))
    check_objects(earlier, parts)
    check_cameras(earlier, {photo.camera for photo in photos if photo.camera})
    # A detections file does not name its detector, but another one gives the same photo other boxes.
    for photo in photos if box_source not in (*TRUE_BOXES, "detect") else []:
        then = earlier.photos.get(photo.digest, {})
        if any(then.get(obj_id, now) != now for obj_id, now in photo.boxes.items()):
            raise refusal(earlier, ["the box source changed: the same photos have other boxes"])
    return earlier


def _is_good(path: Path) -> bool:
    with suppress(InputError):
        return CalibrationFile.load(path).has_samples
    return False
