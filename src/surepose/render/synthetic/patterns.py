"""Made-up pictures, for backgrounds and labels."""

import cv2
import numpy as np

from surepose.geometry.poses import Array


def random_colour(rng: np.random.Generator) -> Array:
    return np.clip(rng.uniform(0.08, 0.95) + rng.normal(0, rng.choice([0.02, 0.15, 0.3]), 3), 0.02, 1)


def clutter_picture(rng: np.random.Generator, size: int, shapes: int) -> Array:
    """Overlapping polygons of all sizes, as uint8 RGB."""
    picture = np.full((size, size, 3), 255 * random_colour(rng), np.uint8)
    for _ in range(shapes):
        angles = np.linspace(0, 2 * np.pi, rng.choice([3, 4, 4, 14]), endpoint=False) + np.pi / 4
        outline = (np.cos(angles) + 1j * np.sin(angles) * rng.uniform(0.1, 1)) * np.exp(
            2j * np.pi * rng.random()
        )
        corners = np.c_[outline.real, outline.imag] * (0.01 + 0.3 * rng.random() ** 3) + rng.random(2)
        colour = 255 * random_colour(rng) * rng.choice([1, 1, 0.4])
        cv2.fillPoly(picture, [(corners * size).astype(np.int32)], colour.tolist(), cv2.LINE_AA)
    return picture


def label_picture(rng: np.random.Generator, size: int = 512) -> Array:
    """Shapes and lettering, like printed packaging."""
    picture = clutter_picture(rng, size, 60)
    for _ in range(14):
        word = "".join(rng.choice(list("ABCDEFGHKMNPRSTUVXYZ2345789"), rng.integers(2, 6)))
        corner, ink = rng.integers(0, size, 2).tolist(), [255 * int(rng.integers(2))] * 3
        cv2.putText(picture, word, corner, cv2.FONT_HERSHEY_DUPLEX, rng.uniform(0.8, 2), ink, 3, cv2.LINE_AA)
    return picture
