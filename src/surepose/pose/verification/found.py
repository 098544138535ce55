"""Which of the detector's fits count as the part. The rule sees no targets, in calibration or in use."""

from collections.abc import Sequence

import cv2
import numpy as np

from surepose.geometry.crops import Photo, aim_at, crop_camera_around
from surepose.geometry.poses import Array, project
from surepose.mesh.part import Part
from surepose.pose.refinement.fit import Fit
from surepose.pose.verification.colours import colour_likeness
from surepose.render.raster import draw

MIN_EVIDENCE = 3.8
MIN_SHARE_IN_PHOTO = 0.4
USUAL_COLOUR_LIKENESS = 0.75
# A worn or scanned part never matches its mesh closely, and a vivid colour vouches for a part.
# A clean, grey surface has neither excuse.
CLEAN, WORN, VIVID, EXCUSE = 0.25, 0.6, 0.4, 1.6
COPY_SUSPICION = 1.2  # copies in one photo look about equally like their mesh
SAME_PIXELS = 0.7
RIVAL_LEAD = 0.5  # in suspicion: a small part may well stand in front of a large one
SIZE = 64


def evidence(photo: Photo, part: Part, fit: Fit) -> float:
    """The refiner is sure of anything with the right outline, so what is inside has to agree as well."""
    crop_camera = crop_camera_around(fit.pose.apply(part.hull), aim_at(fit.pose.t), SIZE, 1.15)
    surface = draw(part.mesh, crop_camera.from_camera @ fit.pose, crop_camera.K, (SIZE, SIZE))
    on = surface.mask
    if (
        not on.any()
        or photo.holds(photo.camera.pixels(fit.pose.apply(fit.points))).mean() < MIN_SHARE_IN_PHOTO
    ):
        return -np.inf
    crop = photo.crop(crop_camera)
    causes = [surface.albedo.mean(2), *np.moveaxis(surface.normals, 2, 0)]
    drawn = np.stack([_detail(_blurred_within(cause, on, 0.7), on) for cause in causes], 1)
    total = _explained(_detail(crop.mean(2), on), drawn) - fit.log_flow_scale
    total += 1.2 * fit.agreement + 1.4 * fit.inner_agreement
    excuse = float(np.interp(fit.clutter, (CLEAN, WORN), (0, 1)))
    if part.mesh.has_colour and np.ptp(crop, axis=2).any():
        expected = 255 * surface.shaded()[on]
        total += colour_likeness(crop[on], expected).mean() - USUAL_COLOUR_LIKENESS
        vividness = 1 - colour_likeness(expected, expected.mean(1, keepdims=True).repeat(3, 1)).mean()
        excuse = max(excuse, min(1, vividness / VIVID))
    return total + EXCUSE * excuse


def _explained(seen: Array, causes: Array) -> float:
    """The correlation with the mesh's look under the light that suits best. A blank surface has none."""
    weights = np.linalg.solve(causes.T @ causes + 0.01 * np.eye(causes.shape[1]), causes.T @ seen)
    return float(np.sqrt(max(seen @ causes @ weights, 0) / (seen @ seen + len(seen) + 1)))


def _blurred_within(image: Array, mask: Array, sigma: float) -> Array:
    total, weight = (cv2.GaussianBlur(each.astype(float), (0, 0), sigma) for each in (image * mask, mask))
    return total / (weight + 1e-6)


def _detail(image: Array, mask: Array) -> Array:
    """Broad shading follows the light, which is unknown; edges and print do not."""
    inside = cv2.erode(mask.astype(np.uint8), np.ones((3, 3), np.uint8)) > 0
    return (image - _blurred_within(image, mask, 4))[inside]


def found_among(fits: Sequence[Fit], evidences: Sequence[float]) -> list[int]:
    """The indices of one part's fits that have enough evidence and are no other's double, the best first."""
    least = min((fit.suspicion for fit in fits), default=0.0)
    kept: list[int] = []
    for index in sorted(range(len(fits)), key=lambda index: fits[index].suspicion):
        if (
            evidences[index] >= MIN_EVIDENCE
            and fits[index].suspicion < least + COPY_SUSPICION
            and not is_outdone(fits[index], [fits[other] for other in kept], lead=0)
        ):
            kept.append(index)
    return kept


def is_outdone(fit: Fit, others: Sequence[Fit], lead: float = RIVAL_LEAD) -> bool:
    """Whether a better fit claims its pixels."""
    better = (other for other in others if other.suspicion <= fit.suspicion - lead)
    return any(_share_within(fit, other) > SAME_PIXELS for other in better)


def _share_within(fit: Fit, other: Fit) -> float:
    """Of what `fit` shows, how much lies on what `other` shows, its holes left out."""
    side, to_crop = other.crop_camera.size, other.crop_camera.K @ other.crop_camera.aim
    own, claimed = (
        project(each.pose.apply(each.points), to_crop).round().astype(int) for each in (fit, other)
    )
    own, claimed = (pixels[((pixels >= 0) & (pixels < side)).all(1)] for pixels in (own, claimed))
    shown: Array = np.zeros((side, side), np.uint8)
    shown[claimed[:, 1], claimed[:, 0]] = 1
    shown = cv2.morphologyEx(shown, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    return float(shown[own[:, 1], own[:, 0]].sum() / len(fit.points))
