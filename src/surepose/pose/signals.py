"""What can be measured of a photo and its poses without labels, for the drift check."""

from collections.abc import Sequence

import cv2
import numpy as np

from surepose.geometry.poses import Array
from surepose.uncertainty.observation import Observation

SIDE = 640


def photo_signals(image: Array) -> dict[str, float]:
    """Logarithms, since light and blur act by factors."""
    scale = min(1.0, SIDE / max(image.shape))
    small = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    grey = small.mean(2)
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.7, 1.5, 4))
    brightness = grey.mean() + 1
    measured = {
        "brightness": brightness,
        "contrast": (grey.std() + 1) / brightness,
        "sharpness": ((fine - middle).std() + 0.01) / ((middle - coarse).std() + 0.01),
        "colourfulness": (small.std(2).mean() + 1) / brightness,
    }
    return {name: round(float(np.log(value)), 4) for name, value in measured.items()}


def object_signals(name: str, seen: Sequence[Observation]) -> dict[str, float]:
    """Of the object's surest pose in a photo."""
    if not seen:
        return {}
    surest = min(seen, key=lambda each: each.doubt)
    measured = {"doubt about": surest.doubt, "distance to": np.log(np.linalg.norm(surest.pose.t))}
    return {f"{what} object {name}": round(float(value), 4) for what, value in measured.items()}
