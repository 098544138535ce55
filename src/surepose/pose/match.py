"""From a template and a crop to a pose: cell matches, then PnP."""

import numpy as np
import poselib
import torch
from torch import Tensor

from surepose.features.extractor import CELL_CENTRES, GRID
from surepose.geometry.crops import Window
from surepose.geometry.poses import Array, Pose
from surepose.pose.gallery import Gallery
from surepose.pose.retrieve import cell_similarities

INLIER_CELLS = 0.6
MIN_INLIERS = 6
TEMPERATURE = 0.05
CELL_DISTANCES = torch.cdist(CELL_CENTRES, CELL_CENTRES)


def matches(gallery: Gallery, query: Tensor, template: int) -> tuple[Array, Array]:
    """Model points (N, 3), and where the crop shows them (N, 2), in cells."""
    count = gallery.counts[template]
    similarity = cell_similarities(gallery, query, np.array([template]), count)[0].float().cpu()
    cells = torch.from_numpy(gallery.cells[template, :count])
    forth = similarity.argmax(1)
    back = cells[similarity.argmax(0)[forth]]
    consistent = CELL_DISTANCES[cells, back] < 1.5
    near_best = similarity.masked_fill(CELL_DISTANCES[forth] > 1.5, -torch.inf)
    seen = (near_best / TEMPERATURE).softmax(1) @ CELL_CENTRES
    return gallery.points[template, :count][consistent.numpy()].astype(float), seen[
        consistent
    ].double().numpy()


def matched_pose(gallery: Gallery, query: Tensor, template: int, window: Window) -> Pose | None:
    """In the photo camera's frame; None where too few matches agree on one."""
    points, seen = matches(gallery, query, template)
    if len(points) < MIN_INLIERS:
        return None
    K = window.resized(GRID).K
    camera = {"model": "SIMPLE_PINHOLE", "width": GRID, "height": GRID, "params": [K[0, 0], K[0, 2], K[1, 2]]}
    ransac = {"max_reproj_error": INLIER_CELLS, "min_iterations": 50, "max_iterations": 200}
    found, info = poselib.estimate_absolute_pose(seen, points, camera, ransac, {"max_iterations": 10})
    return window.from_camera.inverse @ Pose(found.R, found.t) if info["num_inliers"] >= MIN_INLIERS else None
