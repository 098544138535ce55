"""Which of the detector's fits count as the part. The rule sees no targets, in calibration or in use."""

from collections.abc import Sequence

import cv2
import numpy as np

from surepose.geometry.crops import Photo, aim_at, window_around
from surepose.geometry.part import Part
from surepose.geometry.poses import Array, unit
from surepose.pose.colours import colour_likeness
from surepose.pose.fit import Fit
from surepose.render.raster import draw

MIN_EVIDENCE = 0.9
MIN_SHARE_IN_PHOTO = 0.4
COLOUR_WEIGHT = 0.7
USUAL_COLOUR_LIKENESS = 0.75
SAME_INSTANCE = 0.15  # of the diameter, across the line of sight
SIZE = 64


def evidence(photo: Photo, part: Part, fit: Fit) -> float:
    """The refiner is sure of anything with the right outline, so shading and colour have to agree as well."""
    window = window_around(fit.pose.apply(part.hull), aim_at(fit.pose.t), SIZE, 1.15)
    surface = draw(part.mesh, window.from_camera @ fit.pose, window.K, (SIZE, SIZE))
    on = surface.mask
    if (
        not on.any()
        or photo.holds(photo.camera.pixels(fit.pose.apply(fit.points))).mean() < MIN_SHARE_IN_PHOTO
    ):
        return -np.inf
    crop, expected = photo.crop(window), 255 * surface.shaded()
    seen, drawn = _detail(crop.mean(2), on), _detail(_blurred_within(expected.mean(2), on, 0.7), on)
    total = float(seen @ drawn / np.sqrt((seen @ seen) * (drawn @ drawn) + 1e-4)) - fit.doubt
    if part.mesh.has_colour and np.ptp(crop, axis=2).any():
        total += COLOUR_WEIGHT * (colour_likeness(crop[on], expected[on]).mean() - USUAL_COLOUR_LIKENESS)
    return total


def _blurred_within(image: Array, mask: Array, sigma: float) -> Array:
    total, weight = (cv2.GaussianBlur(each.astype(float), (0, 0), sigma) for each in (image * mask, mask))
    return total / (weight + 1e-6)


def _detail(image: Array, mask: Array) -> Array:
    """Broad shading follows the light, which is unknown; edges and print do not."""
    inside = cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return (image - _blurred_within(image, mask, 4))[inside]


def found_among(fits: Sequence[Fit], evidences: Sequence[float], part: Part) -> list[int]:
    """The indices of those with enough evidence that are not another's double, by falling score."""
    kept: list[int] = []
    for index in np.argsort(np.negative(evidences), kind="stable").tolist():
        sight = unit(fits[index].pose.t)
        apart = min((np.linalg.norm(np.cross(fits[other].pose.t, sight)) for other in kept), default=np.inf)
        if evidences[index] >= MIN_EVIDENCE and apart > SAME_INSTANCE * part.mesh.diameter:
            kept.append(index)
    return sorted(kept, key=lambda index: -fits[index].score)
