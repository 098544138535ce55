"""Whether a photo's colour could be a mesh's colour under some light."""

import numpy as np

from surepose.geometry.poses import Array

CHROMA_TOLERANCE = 0.25


def colour_likeness(first: Array, second: Array) -> Array:
    """In (0, 1], for RGB (..., 3) from 0 to 255."""
    first, second = first / 255 + 0.08, second / 255 + 0.08  # dark pixels have no reliable hue
    brightness = first.sum(-1, keepdims=True), second.sum(-1, keepdims=True)
    chroma = np.abs(first / brightness[0] - second / brightness[1]).sum(-1)
    return np.exp(-((chroma / CHROMA_TOLERANCE) ** 2) - np.log(brightness[0] / brightness[1])[..., 0] ** 2)
