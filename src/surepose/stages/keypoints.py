"""Stage: keypoints for a shard's poses, from the dense matches or from the user's own detector."""

from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np

from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.part import Part
from surepose.geometry.poses import Array, project
from surepose.io.dataset import ObjectEntry, PhotoEntry
from surepose.io.images import read_image
from surepose.io.keypoint_detections import KeypointDetection, read_keypoint_detections
from surepose.io.keypoints import read_model_keypoints
from surepose.io.parts import part_of
from surepose.io.photos import camera_of, photo_key
from surepose.io.store import Record, Store, load, save
from surepose.pose.fit import Fit
from surepose.pose.heatmaps import keypoints_of, spread_keypoints
from surepose.pose.signals import photo_signals
from surepose.uncertainty.keypoints import Keypoints


def find_keypoints(
    fits: Path,
    observations: Path,
    photos: list[PhotoEntry],
    objects: list[ObjectEntry],
    keypoints: Record,
    store: str | None,
) -> None:
    entries = {entry["obj_id"]: entry for entry in objects}
    part = cache(lambda obj_id: part_of(Store(store), entries[obj_id]))
    chosen = cache(lambda obj_id: model_keypoints(entries[obj_id], part(obj_id), keypoints))
    detected = read_keypoint_detections(Path(keypoints["detections"])) if "detections" in keypoints else None
    records = load(fits)
    for entry in photos:
        camera, record = camera_of(entry), records[photo_key(entry)]
        if "digest" in record:
            record["signals"] = photo_signals(read_image(Path(entry["path"])))
        for found in record["detections"].values():
            if "fit" not in found:
                continue
            obj_id, fit = found["obj_id"], Fit.from_record(found.pop("fit"))
            if detected is None:
                seen: Keypoints | None = keypoints_of(part(obj_id), fit, chosen(obj_id), camera.K)
            else:
                offered = detected.get((entry["scene_id"], entry["im_id"], obj_id), [])
                seen = _nearest(offered, camera, fit.pose.apply(chosen(obj_id)))
            found["observation"] = asdict(fit.observed(camera.K, chosen(obj_id), seen))
    save(observations, records)


def model_keypoints(entry: ObjectEntry, part: Part, settings: Record) -> Array:
    """In the part's centred frame."""
    if "file" not in settings:
        return spread_keypoints(part, settings["count"])
    listed = read_model_keypoints(Path(settings["file"]))
    points = listed.get(entry["name"], listed.get(str(entry["obj_id"])))
    if points is None:
        raise InputError(f"{settings['file']}: has no keypoints for object {entry['name']}. Add them.")
    size = np.linalg.norm(np.ptp(points, axis=0)) / part.mesh.diameter
    if size < 0.12 or np.linalg.norm(points - part.centre, axis=1).max() > part.mesh.diameter:
        raise InputError(
            f"{settings['file']}: the keypoints of object {entry['name']} do not lie on its mesh. "
            "Give them in mm, in the mesh's frame."
        )
    return points - part.centre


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
