"""Reading and checking what the API is given."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Box, Photo, box_of_mask
from surepose.geometry.poses import Array, Pose
from surepose.io.cameras.intrinsics import check_size, checked_camera, read_camera
from surepose.io.cameras.poses import pose_from, read_pose
from surepose.io.images import as_mask, as_rgb, read_image, read_mask, without_specks
from surepose.pose.detection.boxes import FAULTS, as_box, box_fault
from surepose.settings.estimation import ObjectSettings

File = str | PathLike[str]


def load_photo(image: File | Array, camera: File | Camera | Array) -> Photo:
    """`image` is a file or an RGB array; `camera` is a file, a Camera or a 3x3 matrix.

    Arrays are copied, since a camera's driver fills the same buffer again.
    """
    if isinstance(camera, str | PathLike):
        camera = read_camera(Path(camera))
    else:
        camera = checked_camera(camera if isinstance(camera, Camera) else Camera(camera))
    name, pixels = (
        (str(image), read_image(Path(image)))
        if isinstance(image, str | PathLike)
        else ("image", as_rgb(image).copy())
    )
    check_size(camera, pixels, name)
    pixels.flags.writeable = False
    return Photo(pixels, camera)


def as_pose(pose: File | Pose) -> Pose:
    if isinstance(pose, str | PathLike):
        return read_pose(Path(pose))
    if not isinstance(pose, Pose):
        raise InputError("A camera's pose must be a file or a Pose. For a 4x4 in mm, use Pose.from_matrix.")
    return pose_from({"R": np.asarray(pose.R).tolist(), "t_mm": np.ravel(pose.t).tolist()}, "camera pose")


def object_settings(
    meshes: Any, units: str | None, symmetries: str | dict[str, Any] | None, point: Sequence[float] | None
) -> list[ObjectSettings]:
    """`units` and `symmetries` apply to each part that does not give its own."""
    listed = [meshes] if isinstance(meshes, str | PathLike | Mapping) else list(meshes)
    if not listed:
        raise InputError("No mesh was given.")
    if len(listed) > 1 and (point is not None or isinstance(symmetries, dict)):
        raise InputError(
            "A point or a list of symmetries is for one mesh. With several, give them in the calibration, or "
            "from Python as [{'mesh': ..., 'point': ...}, ...]."
        )
    shared = {"units": units, "symmetries": symmetries, "point": None if point is None else list(point)}
    shared = {key: value for key, value in shared.items() if value is not None}
    return [
        ObjectSettings.checked(shared | (dict(each) if isinstance(each, Mapping) else {"mesh": each}))
        for each in listed
    ]


def checked_box(photo: Photo, box: Sequence[float] | None, mask: File | Array | None) -> Box | None:
    """The box to work on, if any."""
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
        box = box_of_mask(without_specks(pixels))
    if box is None:
        return None
    x, y, width, height = as_box(box)
    if fault := box_fault(photo, (x, y, width, height)):
        raise InputError(
            f"Box {x:g},{y:g},{width:g},{height:g}: {FAULTS[fault]} Give x, y, width, height in pixels."
        )
    return x, y, width, height
