"""From a template and a crop to a pose: patch matches, then PnP."""

import numpy as np
import poselib
import torch
from torch import Tensor

from surepose.features.extractor import GRID, PATCH_CENTRES
from surepose.geometry.crops import CropCamera
from surepose.geometry.poses import Array, Pose
from surepose.pose.coarse.retrieval import patch_similarities
from surepose.pose.onboarding.gallery import Gallery

INLIER_PATCHES = 0.6
MIN_INLIERS = 6
TEMPERATURE = 0.05
PATCH_DISTANCES = torch.cdist(PATCH_CENTRES, PATCH_CENTRES)


def matches(gallery: Gallery, query: Tensor, template: int) -> tuple[Array, Array]:
    """Model points (N, 3), and where the crop shows them (N, 2), in patches."""
    count = gallery.counts[template]
    similarity = patch_similarities(gallery, query, np.array([template]), count)[0].float().cpu()
    patches = torch.from_numpy(gallery.patches[template, :count])
    forth = similarity.argmax(1)
    back = patches[similarity.argmax(0)[forth]]
    consistent = PATCH_DISTANCES[patches, back] < 1.5
    near_best = similarity.masked_fill(PATCH_DISTANCES[forth] > 1.5, -torch.inf)
    seen = (near_best / TEMPERATURE).softmax(1) @ PATCH_CENTRES
    return gallery.points[template, :count][consistent.numpy()].astype(float), seen[
        consistent
    ].double().numpy()


def matched_pose(gallery: Gallery, query: Tensor, template: int, crop_camera: CropCamera) -> Pose | None:
    """In the photo camera's frame; None where too few matches agree on one."""
    points, seen = matches(gallery, query, template)
    if len(points) < MIN_INLIERS:
        return None
    K = crop_camera.resized(GRID).K
    camera = {"model": "SIMPLE_PINHOLE", "width": GRID, "height": GRID, "params": [K[0, 0], K[0, 2], K[1, 2]]}
    ransac = {"max_reproj_error": INLIER_PATCHES, "min_iterations": 50, "max_iterations": 200}
    found, info = poselib.estimate_absolute_pose(seen, points, camera, ransac, {"max_iterations": 10})
    return (
        crop_camera.from_camera.inverse @ Pose(found.R, found.t)
        if info["num_inliers"] >= MIN_INLIERS
        else None
    )
