"""Keypoints for any mesh, and their heatmaps from the refiner's dense matches."""

from pathlib import Path

import numpy as np

from surepose.errors import InputError
from surepose.geometry.crops import resizing
from surepose.geometry.poses import Array, motion_covariances, project
from surepose.io.dataset import ObjectEntry
from surepose.io.keypoints import read_model_keypoints
from surepose.mesh.mesh import farthest_points
from surepose.mesh.part import Part
from surepose.pose.refinement.fit import Fit
from surepose.settings.estimation import KeypointSettings
from surepose.uncertainty.keypoints import Keypoints

SIDE = 64
REACH = 0.25  # in diameters: how near a match must be to speak for a keypoint
POSE_SHARE = 0.1


def spread_keypoints(part: Part, count: int) -> Array:
    """Points of the mesh, far apart, since those hold a pose best."""
    return part.hull[farthest_points(part.hull, count)]


def model_keypoints(entry: ObjectEntry, part: Part, settings: KeypointSettings) -> Array:
    """In the part's centred frame."""
    if not settings.file:
        return spread_keypoints(part, settings.count)
    listed = read_model_keypoints(Path(settings.file))
    points = listed.get(entry["name"], listed.get(str(entry["obj_id"])))
    if points is None:
        raise InputError(f"{settings.file}: has no keypoints for object {entry['name']}. Add them.")
    size = np.linalg.norm(np.ptp(points, axis=0)) / part.mesh.diameter
    if size < 0.12 or np.linalg.norm(points - part.centre, axis=1).max() > part.mesh.diameter:
        raise InputError(
            f"{settings.file}: the keypoints of object {entry['name']} do not lie on its mesh. "
            "Give them in mm, in the mesh's frame."
        )
    return points - part.centre


def heatmaps(part: Part, fit: Fit, model_keypoints: Array) -> Array:
    """(K, SIDE, SIDE) over the fit's crop camera.

    Each match votes for its own offset from the pose, blurred by its spread and by how loosely the pose
    holds the keypoint. The second term is what widens the maps of keypoints on the far side.
    """
    pose, crop_camera = fit.crop_camera.from_camera @ fit.pose, fit.crop_camera
    in_crop = pose.apply(model_keypoints)
    offsets = fit.seen - project(pose.apply(fit.points), crop_camera.K)
    votes = project(in_crop, crop_camera.K)[:, None] + offsets

    motion = motion_covariances(fit.covariance, model_keypoints @ fit.pose.R.T)
    to_pixels = (np.eye(2, 3) - in_crop[:, :2, None] / in_crop[:, 2:, None] * [0, 0, 1]) @ crop_camera.aim
    to_pixels *= crop_camera.K[0, 0] / in_crop[:, 2:, None]
    looseness = np.einsum("kai,kij,kaj->ka", to_pixels, motion, to_pixels)
    variances = fit.spread**2 + POSE_SHARE * looseness[:, None]

    distances = np.linalg.norm(model_keypoints[:, None] - fit.points, axis=2) / (REACH * part.mesh.diameter)
    weights = 1 / (1 + distances**2) / np.sqrt(variances.prod(2))
    cells = (np.arange(SIDE) + 0.5) * crop_camera.size / SIDE - 0.5
    bells = np.exp((-((cells - votes[..., None]) ** 2) / (2 * variances[..., None])).astype(np.float32))
    return (bells[:, :, 1] * weights[..., None]).swapaxes(1, 2) @ bells[:, :, 0]


def keypoints_of(part: Part, fit: Fit, model_keypoints: Array, K: Array) -> Keypoints:
    """In the pixels of an ideal camera `K` at the photo's place."""
    to_image = (
        K @ fit.crop_camera.aim.T @ np.linalg.inv(resizing(SIDE / fit.crop_camera.size) @ fit.crop_camera.K)
    )
    return Keypoints.from_heatmaps(heatmaps(part, fit, model_keypoints), to_image)
