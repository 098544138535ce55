"""Which boxes can be worked on, and their crops."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from surepose.errors import InputError
from surepose.geometry.crops import Box, Photo, crop_camera_on_box
from surepose.pose.records import Crop, Detection, Outcome
from surepose.status import Status

T = TypeVar("T")
Boxes = Mapping[str, Sequence[Any]]  # by the part's name, a box or a list of them
MIN_SIDE = 4.0
FAULTS = {
    Status.EMPTY_BOX: f"The box is under {MIN_SIDE:g} pixels long, or has no area.",
    Status.BOX_OUTSIDE_PHOTO: "The box lies outside the photo.",
}


def by_id(by_name: Mapping[str, T], ids: Mapping[str, int]) -> dict[int, T]:
    if unknown := [name for name in by_name if name not in ids]:
        raise InputError(f"There is no part {unknown[0]!r}. The parts are {', '.join(map(repr, ids))}.")
    return {ids[name]: value for name, value in by_name.items()}


def as_box(box: Any) -> Box:
    try:
        x, y, width, height = np.asarray_chkfinite(box, float).tolist()
        return float(x), float(y), float(width), float(height)
    except (TypeError, ValueError):
        raise InputError(f"The box is {box}, but must be four numbers: x, y, width, height.") from None


def detections_in(boxes: Boxes, ids: Mapping[str, int]) -> list[Detection]:
    """In the order of the parts, so that the order of `boxes` changes nothing."""
    given = by_id(boxes, ids)
    return [
        Detection(obj_id, as_box(box))
        for obj_id in ids.values()
        if len(own := given.get(obj_id, []))
        for box in ([own] if np.isscalar(own[0]) else own)
    ]


def box_fault(photo: Photo, box: Box) -> Status | None:
    """Why `box` can give no pose."""
    corner, size = np.array(box[:2]), np.array(box[2:])
    if not (size.min() > 0 and size.max() >= MIN_SIDE):
        return Status.EMPTY_BOX
    if (corner >= photo.image.shape[1::-1]).any() or (corner + size <= 0).any():
        return Status.BOX_OUTSIDE_PHOTO
    return None


def cut(photo: Photo, detections: Iterable[Detection], size: int) -> tuple[list[Crop], list[Outcome]]:
    """A crop for each detection, or else the reason why it has none."""
    crops, failures = [], []
    for each in detections:
        if fault := box_fault(photo, each.box):
            failures.append(Outcome(each.obj_id, fault, FAULTS[fault], each.box))
        else:
            camera = crop_camera_on_box(photo.camera, each.box, size)
            crops.append(Crop(each, camera, photo.crop(camera)))
    return crops, failures
