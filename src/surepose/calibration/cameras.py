"""The cameras that a calibration holds for. A focal length that is 1% off moves every pose by 1% in depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surepose.geometry.cameras import Camera
from surepose.geometry.poses import Array, project

SLACK = 0.005  # of the focal length, beyond the range of the calibration's cameras
LENS_SLACK = 0.002  # of the focal length: how much further the lens may bend a ray
PLACES = np.stack(np.meshgrid([0.15, 0.5, 0.85], [0.15, 0.5, 0.85]), -1).reshape(-1, 2)


@dataclass(frozen=True)
class CameraRecord:
    size: tuple[int, int]
    K: tuple[float, ...]
    distortion: tuple[float, ...]
    fisheye: bool

    @staticmethod
    def of(camera: Camera, image: Array) -> "CameraRecord":
        K, distortion = tuple(camera.K.ravel().tolist()), tuple(camera.distortion.tolist())
        return CameraRecord((image.shape[1], image.shape[0]), K, distortion, camera.fisheye)

    @cached_property
    def terms(self) -> Array:
        """fx, fy, cx, cy, the skew, and how far the lens moves a few pixels, which compares across models."""
        camera = Camera(np.reshape(self.K, (3, 3)), None, np.array(self.distortion), self.fisheye)
        bends = project(camera.rays(PLACES * self.size), camera.K) - PLACES * self.size
        return np.r_[np.array(self.K)[[0, 4, 2, 5, 1]], bends.ravel()]


def changes_from(known: Sequence[CameraRecord], camera: CameraRecord) -> list[str]:
    """How `camera` lies outside the range of the `known` ones, in words."""
    if not (alike := [each.terms for each in known if each.size == camera.size]):
        sizes = " or ".join(dict.fromkeys("{}x{}".format(*each.size) for each in known)) or "not recorded"
        return ["the camera's photos were {} and are now {}x{}".format(sizes, *camera.size)]
    low, high = np.min(alike, 0), np.max(alike, 0)
    excess = np.maximum(low - camera.terms, camera.terms - high) / low[0]
    changes = [
        f"the camera's {name} was {then:.6g}{f' to {most:.6g}' if most > then else ''} and is now {now:.6g}"
        for name, then, most, now, off in zip(
            ("fx", "fy", "cx", "cy", "skew"), low, high, camera.terms, excess
        )
        if off > SLACK
    ]
    return changes or (["the camera's lens distortion changed"] if excess[5:].max() > LENS_SLACK else [])
