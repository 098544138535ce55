"""A pose's keypoints: from the refiner's dense matches, the trained head or the user's own detector."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array, project
from surepose.io.keypoint_detections import KeypointDetection
from surepose.pose.onboarding.prepared import Prepared
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.heatmaps import keypoints_of
from surepose.settings.estimation import KeypointSettings
from surepose.uncertainty.keypoints import Keypoints


def find_keypoints(
    photo: Photo,
    prepared: Prepared,
    fit: Fit,
    settings: KeypointSettings,
    offered: Sequence[KeypointDetection],
) -> Keypoints | None:
    """`offered` is what the user's detector found of this part in this photo."""
    if settings.detections:
        return _nearest(offered, photo.camera, fit.pose.apply(prepared.keypoints))
    if settings.source == "head" and prepared.trained:
        return prepared.trained.keypoints_around(prepared.extractor, photo, fit.pose, prepared.part)
    return keypoints_of(prepared.part, fit, prepared.keypoints, photo.camera.K)


def _nearest(offered: Sequence[KeypointDetection], camera: Camera, expected: Array) -> Keypoints | None:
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
