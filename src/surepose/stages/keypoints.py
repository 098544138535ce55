"""Stage: keypoints for a shard's poses, from dense matches, the trained head or the user's detector."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np

from surepose.cache.store import Record, Store, load, save
from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array, Pose, project
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.keypoint_detections import KeypointDetection, read_keypoint_detections
from surepose.io.photos import open_photo, photo_key
from surepose.mesh.part import Part
from surepose.pose.appearance import photo_signals
from surepose.pose.onboarding.parts import part_of
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.heatmaps import keypoints_of, model_keypoints
from surepose.uncertainty.keypoints import Keypoints


def find_keypoints(
    fits: Path,
    observations: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    keypoints: Record,
    features: Record,
    store: str | None,
    trained: list[Path] | None = None,
) -> None:
    entries = {entry["obj_id"]: entry for entry in objects}
    part = cache(lambda obj_id: part_of(Store(store), entries[obj_id]))
    chosen = cache(lambda obj_id: model_keypoints(entries[obj_id], part(obj_id), keypoints))
    detected = read_keypoint_detections(Path(keypoints["detections"])) if "detections" in keypoints else None
    from_head = _head_reader(Store(store), features, trained) if keypoints["source"] == "head" else None
    records = load(fits)
    for entry in photos:
        if "digest" not in (record := records[photo_key(entry)]):
            continue
        photo = open_photo(entry)
        record["signals"], K = photo_signals(photo), photo.camera.K
        for found in [*record["detections"].values(), *record.get("alone", {}).values()]:
            if "fit" not in found:
                continue
            obj_id, fit = found["obj_id"], Fit.from_record(found.pop("fit"))
            if detected is not None:
                offered = detected.get((entry["scene_id"], entry["im_id"], obj_id), [])
                seen = _nearest(offered, photo.camera, fit.pose.apply(chosen(obj_id)))
            elif from_head:
                seen = from_head(obj_id, photo, fit.pose, part(obj_id))
            else:
                seen = keypoints_of(part(obj_id), fit, chosen(obj_id), K)
            found["observation"] = asdict(fit.observed(K, chosen(obj_id), seen))
    save(observations, records)


def _head_reader(
    store: Store, features: Record, files: list[Path] | None
) -> Callable[[int, Photo, Pose, Part], Keypoints]:
    from surepose.features.extractor import Extractor
    from surepose.pose.trained import by_object, read_trained

    extractor, trained = (
        Extractor(store, features),
        cache(lambda obj_id: read_trained(by_object(files)[obj_id])),
    )
    return lambda obj_id, photo, pose, part: trained(obj_id).keypoints_around(extractor, photo, pose, part)


def _nearest(offered: list[KeypointDetection], camera: Camera, expected: Array) -> Keypoints | None:
    """The detection of the instance that our pose is of, with the lens taken out of its centres."""
    candidates = []
    for detection in offered:
        seen = detection.keypoints()
        if len(seen.means) != len(expected):
            raise InputError(
                f"{detection.where} has {len(seen.means)} keypoints, but the model has {len(expected)}."
            )
        peaks, means = (project(camera.rays(pixels), camera.K) for pixels in (seen.peaks, seen.means))
        candidates.append(replace(seen, peaks=peaks, means=means))
    middle = project(expected, camera.K).mean(0)
    return min(candidates, key=lambda seen: float(np.linalg.norm(seen.means.mean(0) - middle)), default=None)
