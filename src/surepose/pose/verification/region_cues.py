"""Whether the part's colours end where the mesh does, and the background's do not show through it.

Both are learnt from the two sides of the outline where the photo shows it. An occluder has neither's.
"""

import cv2
import numpy as np

from surepose.geometry.poses import Array
from surepose.pose.verification.comparison import Comparison, sampled

SIDE = 72
LEVELS, HUES = 48, 7
UNKNOWN = 0.004  # the density of a colour that belongs to something else


def region_cues(pair: Comparison) -> dict[str, float]:
    edges, pixel = pair.view.edges, pair.view.pixel
    beyond = edges.places + 2.5 * pixel * edges.normals
    weights = pair.shown**2 * (sampled(pair.distance_outside, beyond) > 1.5)
    own, other = (
        _density(sampled(pair.view.crop, places), weights)
        for places in (edges.places - 1.5 * pixel * edges.normals, beyond)
    )
    image, depth_inside, distance_outside = (
        cv2.resize(each, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
        for each in (pair.soft, pair.depth_inside, pair.distance_outside)
    )
    bins = _bins(image)
    total = own[bins] + other[bins] + UNKNOWN
    part, background = own[bins] / total, other[bins] / total
    inside, around = depth_inside > 0, (distance_outside > 1.5) & (distance_outside < 7)
    cues = {}
    for name, share, where in (
        ("part inside", part, inside),
        ("background inside", background, inside),
        ("part around", part, around),
    ):
        cues[name] = float((share * where).sum() / (where.sum() + 1))
        if name != "part inside":
            patches, covered = (cv2.blur(each, (7, 7)) for each in (share**2 * where, where.astype(float)))
            cues[f"most {name}"] = float((patches / (covered + 0.15)).max())
    return cues


def _bins(colours: Array) -> Array:
    lifted = colours.clip(0, 255) + 20  # dark pixels have no reliable hue
    total = lifted @ np.ones(3, np.float32)
    level = (np.sqrt(total / 826) * LEVELS).astype(int)
    red, blue = (
        ((lifted[..., k] / total - 1 / 3) * 16 + HUES / 2).clip(0, HUES - 1).astype(int) for k in (0, 2)
    )
    return (level * HUES + red) * HUES + blue


def _density(colours: Array, weights: Array) -> Array:
    counts = np.bincount(_bins(colours), weights, LEVELS * HUES**2).reshape(LEVELS, -1)
    return cv2.GaussianBlur(counts, (1, 5), 0, sigmaY=0.8).ravel() / (weights.sum() + 1)
