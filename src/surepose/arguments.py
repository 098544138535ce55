"""Reading and checking what the API is given."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Box, Photo, box_of_mask
from surepose.geometry.poses import Array, Pose
from surepose.io.cameras.intrinsics import check_size, checked_camera, read_camera
from surepose.io.cameras.poses import pose_from, read_pose
from surepose.io.images import as_mask, as_rgb, read_image, read_mask
from surepose.pose.detection.boxes import REASONS, box_fault
from surepose.uncertainty.bounds import METHODS
from surepose.uncertainty.conformal import samples_needed

File = str | PathLike[str]


def load_photo(image: File | Array, camera: File | Camera | Array) -> Photo:
    """`image` is a file or an RGB array; `camera` is a file, a Camera or a 3x3 matrix."""
    if isinstance(camera, str | PathLike):
        camera = read_camera(Path(camera))
    else:
        camera = checked_camera(camera if isinstance(camera, Camera) else Camera(camera))
    name, pixels = (
        (str(image), read_image(Path(image)))
        if isinstance(image, str | PathLike)
        else ("image", as_rgb(image))
    )
    check_size(camera, pixels, name)
    return Photo(pixels, camera)


def as_pose(pose: File | Pose) -> Pose:
    if isinstance(pose, str | PathLike):
        return read_pose(Path(pose))
    if not isinstance(pose, Pose):
        raise InputError("A camera's pose must be a file or a Pose. For a 4x4 in mm, use Pose.from_matrix.")
    return pose_from({"R": np.asarray(pose.R).tolist(), "t_mm": np.ravel(pose.t).tolist()}, "camera pose")


def check_request(
    photo: Photo, box: Sequence[float] | None, mask: File | Array | None, epsilon: float, method: str
) -> Box | None:
    """Refuse what cannot be answered, and give the box to work on, if any."""
    samples_needed(epsilon)  # it knows which levels exist
    if method not in METHODS:
        raise InputError(f"method is {method!r}, but must be one of {', '.join(METHODS)}.")
    if mask is not None:
        if box is not None:
            raise InputError("Both a box and a mask were given. Give one.")
        name, pixels = (
            (str(mask), read_mask(Path(mask)))
            if isinstance(mask, str | PathLike)
            else ("mask", as_mask(mask))
        )
        if pixels.shape != photo.image.shape[:2]:
            sizes = (f"{width}x{height}" for height, width in (pixels.shape, photo.image.shape[:2]))
            raise InputError(
                "{}: is {}, but the photo is {}. Give a mask of the photo's size.".format(name, *sizes)
            )
        box = box_of_mask(pixels)
    if box is None:
        return None
    if np.shape(box) != (4,) or not np.isfinite(box).all():
        raise InputError(f"The box is {box}, but must be four numbers: x, y, width, height.")
    x, y, width, height = map(float, box)
    if fault := box_fault(photo, (x, y, width, height)):
        raise InputError(
            f"Box {x:g},{y:g},{width:g},{height:g}: {REASONS[fault]} Give x, y, width, height in pixels."
        )
    return x, y, width, height
