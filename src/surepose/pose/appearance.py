"""What can be measured of a photo and its poses without labels, for the drift check."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array
from surepose.uncertainty.observation import Observation

SIDE = 640
# All the parts in one photo share them.
_measured: WeakKeyDictionary[Photo, dict[str, float]] = WeakKeyDictionary()


def photo_signals(photo: Photo) -> dict[str, float]:
    if photo not in _measured:
        _measured[photo] = image_signals(photo.image)
    return _measured[photo]


def image_signals(image: Array) -> dict[str, float]:
    """Logarithms, since light and blur act by factors."""
    scale = min(1.0, SIDE / max(image.shape))
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    channels = cv2.split(small)
    grey = sum(channels[1:], channels[0]) / 3
    colour = np.sqrt(sum((channel - grey) ** 2 for channel in channels) / 3)
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.7, 1.5, 4))
    brightness = grey.mean() + 1
    measured = {
        "brightness": brightness,
        "contrast": (grey.std() + 1) / brightness,
        "sharpness": ((fine - middle).std() + 0.01) / ((middle - coarse).std() + 0.01),
        "colourfulness": (colour.mean() + 1) / brightness,
    }
    return {name: round(float(np.log(value)), 4) for name, value in measured.items()}


def object_signals(name: str, seen: Sequence[Observation]) -> dict[str, float]:
    """Of the object's surest pose in a photo."""
    if not seen:
        return {}
    surest = min(seen, key=lambda each: each.log_flow_scale)
    measured = {"doubt about": surest.log_flow_scale, "distance to": np.log(np.linalg.norm(surest.pose.t))}
    return {f"{what} object {name}": round(float(value), 4) for what, value in measured.items()}
