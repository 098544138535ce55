"""Which boxes can be worked on."""

import numpy as np

from surepose.geometry.crops import Box, Photo

MIN_SIDE = 4.0
REASONS = {
    "empty_box": f"The box is under {MIN_SIDE:g} pixels long, or has no area.",
    "box_outside_photo": "The box lies outside the photo.",
    "no_box": "No box was given for this target.",
    "no_pose": "No pose that puts the object in the photo fits the box.",
    "not_found": "The object was not found in the photo.",
}


def box_fault(photo: Photo, box: Box) -> str | None:
    """The key of a reason why `box` can give no pose."""
    corner, size = np.array(box[:2]), np.array(box[2:])
    if not (size.min() > 0 and size.max() >= MIN_SIDE):
        return "empty_box"
    if (corner >= photo.image.shape[1::-1]).any() or (corner + size <= 0).any():
        return "box_outside_photo"
    return None
