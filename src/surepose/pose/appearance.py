"""What can be measured of a part in a photo without labels, for the drift check."""

import cv2
import numpy as np

from surepose.geometry.crops import Photo, aim_at, crop_camera_around, is_in_front
from surepose.geometry.poses import Array, Pose
from surepose.mesh.part import Part
from surepose.render.raster import draw

SIZES = (32, 128)
LEAST_PIXELS = 30


def appearance(photo: Photo, part: Part, pose: Pose) -> dict[str, float]:
    """From the part's own pixels, so that its background may change. Logarithms, since light and blur act by
    factors."""
    measured = {"distance": np.linalg.norm(pose.t)}
    if is_in_front(part.hull, pose):
        camera = crop_camera_around(pose.apply(part.low_poly.hull), aim_at(pose.t), 1, 1.1)
        camera = camera.resized(int(np.clip(photo.camera.K[0, 0] / camera.K[0, 0], *SIZES)))
        mask = draw(part.low_poly, camera.from_camera @ pose, camera.K, (camera.size, camera.size)).mask
        inside = cv2.erode(mask.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
        if inside.sum() >= LEAST_PIXELS:
            measured |= _look(photo.crop(camera).astype(np.float32), inside)
    return {name: round(float(np.log(value)), 4) for name, value in measured.items()}


def _look(image: Array, inside: Array) -> dict[str, np.floating]:
    grey, weight = image.mean(2), inside.astype(np.float32)
    fine, middle, coarse = (
        cv2.GaussianBlur(grey * weight, (0, 0), sigma)[inside]
        / cv2.GaussianBlur(weight, (0, 0), sigma)[inside]
        for sigma in (0.7, 1.5, 4)
    )
    brightness = grey[inside].mean() + 1
    # Each floor is about a camera's noise, which is all that a plain, grey face would otherwise measure.
    return {
        "brightness": brightness,
        "contrast": grey[inside].std() / brightness + 0.05,
        "sharpness": ((fine - middle).std() + 0.5) / ((middle - coarse).std() + 0.5),
        "colourfulness": image[inside].std(1).mean() / brightness + 0.1,
    }
