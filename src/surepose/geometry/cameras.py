"""A calibrated camera with OpenCV's lens models."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from surepose.geometry.poses import Array, project


@dataclass(frozen=True, eq=False)
class Camera:
    K: Array
    size: tuple[int, int] | None = None  # width and height of the photos that K is for, where known
    distortion: Array = field(default_factory=lambda: np.zeros(0))  # in OpenCV's order
    fisheye: bool = False

    def pixels(self, points: Array) -> Array:
        """Where camera-frame points (N, 3) appear in the photo, through the lens."""
        if not (self.fisheye or self.distortion.any()):
            return project(points, self.K)
        lens = cv2.fisheye if self.fisheye else cv2
        still = np.zeros(3)
        return lens.projectPoints(points[:, None].astype(float), still, still, self.K, self.distortion)[0][
            :, 0
        ]

    def rays(self, pixels: Array) -> Array:
        """The points (N, 3) at z = 1 that appear at the photo's `pixels` (N, 2)."""
        ideal = pixels[:, None].astype(float)
        if self.fisheye:
            ideal = cv2.fisheye.undistortPoints(ideal, self.K, self.distortion, P=self.K)
        elif self.distortion.any():
            until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)
            ideal = cv2.undistortImagePoints(ideal, self.K, self.distortion, None, until)
        return np.c_[ideal.reshape(-1, 2), np.ones(len(pixels))] @ np.linalg.inv(self.K).T
