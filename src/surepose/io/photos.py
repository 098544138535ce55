"""Opening a dataset's photo together with its camera."""

from pathlib import Path

import numpy as np

from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo
from surepose.io.bop.syntax import PhotoId
from surepose.io.cameras.intrinsics import check_size, read_camera
from surepose.io.dataset import PhotoEntry
from surepose.io.images import read_image


def photo_id(entry: PhotoEntry) -> PhotoId:
    return entry["scene_id"], entry["im_id"]


def expected_in(entry: PhotoEntry) -> dict[int, int]:
    """How many copies of each object its list of targets names."""
    return {int(obj_id): count for obj_id, count in (entry["targets"] or {}).items()}


def camera_of(entry: PhotoEntry) -> Camera:
    source = entry["camera"]
    return (
        read_camera(Path(source["file"])) if isinstance(source, dict) else Camera(np.reshape(source, (3, 3)))
    )


def open_photo(entry: PhotoEntry) -> Photo:
    camera, image = camera_of(entry), read_image(Path(entry["path"]))
    check_size(camera, image, entry["path"])
    return Photo(image, camera)
