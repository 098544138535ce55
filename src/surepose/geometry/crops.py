"""Square crops through virtual cameras, which undo the lens and the stretch far from the optical axis."""

from dataclasses import dataclass

import cv2
import numpy as np

from surepose.geometry.cameras import Camera
from surepose.geometry.poses import Array, Pose, project, unit
from surepose.geometry.view_sets import look_from, view_direction

Box = tuple[float, float, float, float]  # x, y, width, height
BOX_PADDING = 1.25


@dataclass(frozen=True, eq=False)
class CropCamera:
    """An ideal camera at the photo camera's place, turned by `aim` (photo frame to crop camera frame)."""

    aim: Array
    K: Array
    size: int

    @property
    def from_camera(self) -> Pose:
        return Pose(self.aim, np.zeros(3))

    def resized(self, size: int) -> "CropCamera":
        return CropCamera(self.aim, resizing(size / self.size) @ self.K, size)

    def rays(self, pixels: Array) -> Array:
        """Directions in the photo camera's frame."""
        return np.c_[pixels, np.ones(len(pixels))] @ np.linalg.inv(self.K).T @ self.aim


def resizing(scale: float) -> Array:
    """What resizing an image does to its pixel coordinates."""
    shift = (scale - 1) / 2
    return np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]])


def intrinsics(focal: float, size: int, centre: Array | float = 0.0) -> Array:
    """K of a square image whose middle shows the point `centre` of the plane z = 1."""
    cx, cy = np.full(2, (size - 1) / 2) - focal * centre
    return np.array([[focal, 0, cx], [0, focal, cy], [0, 0, 1]])


def aim_at(direction: Array) -> Array:
    """The rotation that brings `direction` onto the z axis and keeps the image upright."""
    z = unit(direction)
    x = unit(np.array([z[2], 0, -z[0]]))
    return np.array([x, [z[1] * x[2], z[2] * x[0] - z[0] * x[2], -z[1] * x[0]], z])


def crop_camera_around(points: Array, aim: Array, size: int, padding: float = BOX_PADDING) -> CropCamera:
    """The crop camera in which camera-frame `points` fill 1 / padding of the side."""
    flat = project(points, aim).T.copy()  # numpy reduces long rows far faster than long columns
    low, high = flat.min(1), flat.max(1)
    return CropCamera(aim, intrinsics(size / (padding * (high - low).max()), size, (low + high) / 2), size)


def is_in_front(hull: Array, pose: Pose) -> bool:
    """Of the camera, and far enough from it for a crop camera to hold the whole part."""
    placed = pose.apply(hull)
    return bool(placed[:, 2].min() > 0 and (placed @ pose.t).min() > 0.05 * pose.t @ pose.t)


def crop_camera_on_box(camera: Camera, box: Box, size: int) -> CropCamera:
    # An object touches its box's sides, but seldom fills its corners.
    fractions = np.array([[0.5, 0.5], [0, 0.5], [1, 0.5], [0.5, 0], [0.5, 1]])
    rays = camera.rays(box[:2] + fractions * box[2:])
    return crop_camera_around(rays, aim_at(rays[0]), size)


def box_around(pixels: Array) -> Box:
    x, y = pixels.min(0).tolist()
    width, height = np.ptp(pixels, axis=0).tolist()
    return x, y, width, height


def box_of_mask(mask: Array) -> Box:
    return box_around(np.argwhere(mask)[:, ::-1])


class Photo:
    """An RGB image and its camera."""

    def __init__(self, image: Array, camera: Camera):
        self.image, self.camera = image, camera
        self._pyramid = [image]

    def holds(self, pixels: Array) -> Array:
        height, width = self.image.shape[:2]
        return ((pixels >= -0.5) & (pixels <= (width - 0.5, height - 0.5))).all(-1)

    def crop(self, crop_camera: CropCamera, interpolation: int = cv2.INTER_CUBIC) -> Array:
        # Sampling a large photo sparsely would alias, so sample a blurred, smaller copy of it.
        level = max(0, round(np.log2(self.camera.K[0, 0] / crop_camera.K[0, 0])))
        while len(self._pyramid) <= level:
            self._pyramid.append(cv2.pyrDown(self._pyramid[-1]))
        K = np.diag([0.5**level, 0.5**level, 1]) @ self.camera.K
        lens = cv2.fisheye if self.camera.fisheye else cv2
        across, down = lens.initUndistortRectifyMap(
            K,
            self.camera.distortion,
            crop_camera.aim,
            crop_camera.K,
            (crop_camera.size, crop_camera.size),
            cv2.CV_32FC1,
        )
        if K[0, 1]:  # OpenCV's maps leave out the skew
            across = (across + K[0, 1] * (down - K[1, 2]) / K[1, 1]).astype(np.float32)
        return cv2.remap(self._pyramid[level], across, down, interpolation)


def pose_filling_crop(R: Array, hull: Array, crop_camera: CropCamera) -> Pose:
    """The pose with rotation `R` under which the object is framed as the box that gave `crop_camera` is."""
    turned = crop_camera.aim @ R @ hull.T
    focal = crop_camera.K[0, 0]
    side, centre = (
        crop_camera.size / BOX_PADDING / focal,
        ((crop_camera.size - 1) / 2 - crop_camera.K[:2, 2]) / focal,
    )
    reach = np.abs(turned).max()
    t = np.array([*centre, 1]) * (np.ptp(turned[:2], axis=1).max() / side + reach)
    for _ in range(3):
        flat = (turned[:2] + t[:2, None]) / (turned[2] + t[2])
        low, high = flat.min(1), flat.max(1)
        t[:2] += (centre - (low + high) / 2) * t[2]
        t *= max((high - low).max() / side, 1.1 * reach / t[2])
    return Pose(R, crop_camera.aim.T @ t)


def upright_crop_camera(pose: Pose, side_mm: float, size: int) -> CropCamera:
    """A square of `side_mm` through the model's origin that faces the camera, with the model's +z up."""
    aim = look_from(view_direction(pose)[None])[0] @ pose.R.T
    return CropCamera(aim, intrinsics(size * float(np.linalg.norm(pose.t)) / side_mm, size), size)
