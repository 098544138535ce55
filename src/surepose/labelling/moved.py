"""Whether the part has moved in one photo.

Leaving out the photos on which the estimator fails would make bounds too tight. So the estimator only
suggests other places, and plain edges decide. A photo whose edges say nothing is kept.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from surepose.geometry.crops import CropCamera, Photo, aim_at, crop_camera_around, is_in_front
from surepose.geometry.poses import Array, Pose, project
from surepose.mesh.part import Part
from surepose.render.raster import draw

SIZE = 256
PADDING = 1.5
REACH = 40  # pixels by which the part's edges are shifted, looking for a better match
SAME_PLACE = 3  # pixels, which is about 1.5% of the part
MIN_MATCH = 0.25
MIN_LEAD = 1.5


def moved_mm(photo: Photo, part: Part, label: Pose, suggested: Sequence[Pose]) -> float | None:
    """How far across the line of sight the part is from `label`, if it is plainly elsewhere."""
    if not is_in_front(part.hull, label):
        return None
    crop_camera, matches = _matches(photo, part, label)
    shifts = np.hypot(*np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1])
    near = shifts <= SAME_PLACE
    rivals = [(float(matches[~near].max()), float(shifts[~near][matches[~near].argmax()]))]
    for pose in suggested:
        apart = _pixels_apart(part, crop_camera, label, pose)
        if apart > SAME_PLACE and is_in_front(part.hull, pose):
            rivals.append((float(_matches(photo, part, pose)[1][shifts <= 1].max()), apart))
    match, pixels = max(rivals)
    if match < max(MIN_MATCH, MIN_LEAD * matches[near].max()):
        return None
    return float(pixels * np.linalg.norm(label.t) / crop_camera.K[0, 0])


def _pixels_apart(part: Part, crop_camera: CropCamera, label: Pose, pose: Pose) -> float:
    points = part.hull[:: len(part.hull) // 64 + 1]
    rotations, translations = part.symmetries.twins(label)
    twins = points @ rotations.swapaxes(1, 2) + translations[:, None]
    to_pixels = crop_camera.K @ crop_camera.aim
    apart = np.linalg.norm(project(twins, to_pixels) - project(pose.apply(points), to_pixels), axis=2)
    return float(apart.mean(1).min())


def _matches(photo: Photo, part: Part, pose: Pose) -> tuple[CropCamera, Array]:
    """For each shift, from -1 to 1: how well the photo's edges run along the part's."""
    crop_camera = crop_camera_around(pose.apply(part.hull), aim_at(pose.t), SIZE, PADDING)
    surface = draw(part.mesh, crop_camera.from_camera @ pose, crop_camera.K, (SIZE, SIZE))
    drawn, strength = _edges(np.dstack([surface.normals / 2, surface.albedo]), 0.05)
    seen = _edges(np.log(photo.crop(crop_camera) + np.float32(20)), 0.02)[0]
    padded = np.pad(seen, ((REACH, REACH), (REACH, REACH), (0, 0)))
    return crop_camera, cv2.matchTemplate(padded, drawn, cv2.TM_CCORR) / (strength.sum() + 1e-9)


def _edges(image: Array, faint: float) -> tuple[Array, Array]:
    """Vectors at twice each edge's angle, which loses its sign, and their lengths, which level off at 1."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1)
    down, across = np.gradient(smooth, axis=(0, 1))
    energy = (across**2 + down**2).sum(2)
    doubled = np.dstack([(across**2 - down**2).sum(2), 2 * (across * down).sum(2)])
    return (doubled / (energy + faint**2)[..., None]).astype(np.float32), energy / (energy + faint**2)
