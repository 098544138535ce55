"""Keypoints for any mesh, and their heatmaps from the refiner's dense matches."""

from pathlib import Path

import numpy as np

from surepose.errors import InputError
from surepose.geometry.crops import resizing
from surepose.geometry.mesh import farthest_points
from surepose.geometry.part import Part
from surepose.geometry.poses import Array, motion_covariances, project
from surepose.io.dataset import ObjectEntry
from surepose.io.keypoints import read_model_keypoints
from surepose.io.store import Record
from surepose.pose.fit import Fit
from surepose.uncertainty.keypoints import Keypoints

SIDE = 64
REACH = 0.25  # in diameters: how near a match must be to speak for a keypoint
POSE_SHARE = 0.1


def spread_keypoints(part: Part, count: int) -> Array:
    """Points of the mesh, far apart, since those hold a pose best."""
    return part.hull[farthest_points(part.hull, count)]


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


def heatmaps(part: Part, fit: Fit, model_keypoints: Array) -> Array:
    """(K, SIDE, SIDE) over the fit's window.

    Each match votes for its own offset from the pose, blurred by its spread and by how loosely the pose
    holds the keypoint. The second term is what widens the maps of keypoints on the far side.
    """
    pose, window = fit.window.from_camera @ fit.pose, fit.window
    in_window = pose.apply(model_keypoints)
    offsets = fit.seen - project(pose.apply(fit.points), window.K)
    votes = project(in_window, window.K)[:, None] + offsets

    motion = motion_covariances(fit.covariance, model_keypoints @ fit.pose.R.T)
    to_pixels = (np.eye(2, 3) - in_window[:, :2, None] / in_window[:, 2:, None] * [0, 0, 1]) @ window.aim
    to_pixels *= window.K[0, 0] / in_window[:, 2:, None]
    looseness = np.einsum("kai,kij,kaj->ka", to_pixels, motion, to_pixels)
    variances = fit.spread**2 + POSE_SHARE * looseness[:, None]

    distances = np.linalg.norm(model_keypoints[:, None] - fit.points, axis=2) / (REACH * part.mesh.diameter)
    weights = 1 / (1 + distances**2) / np.sqrt(variances.prod(2))
    cells = (np.arange(SIDE) + 0.5) * window.size / SIDE - 0.5
    bells = np.exp((-((cells - votes[..., None]) ** 2) / (2 * variances[..., None])).astype(np.float32))
    return (bells[:, :, 1] * weights[..., None]).swapaxes(1, 2) @ bells[:, :, 0]


def keypoints_of(part: Part, fit: Fit, model_keypoints: Array, K: Array) -> Keypoints:
    """In the pixels of an ideal camera `K` at the photo's place."""
    to_image = K @ fit.window.aim.T @ np.linalg.inv(resizing(SIDE / fit.window.size) @ fit.window.K)
    return Keypoints.from_heatmaps(heatmaps(part, fit, model_keypoints), to_image)
