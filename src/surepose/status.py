"""The one list of statuses."""

from enum import StrEnum


class Status(StrEnum):
    """Each compares equal to its string. docs/promise.md explains them."""

    OK = "ok"
    # There is no pose.
    UNREADABLE_PHOTO = "unreadable_photo"
    NO_BOX = "no_box"
    EMPTY_BOX = "empty_box"
    BOX_OUTSIDE_PHOTO = "box_outside_photo"
    NO_POSE = "no_pose"
    NOT_FOUND = "not_found"
    # The pose may be wrong.
    DECLINED = "declined"
    VIEWS_DISAGREE = "views_disagree"
    # The pose passed verification, but has no limits that hold.
    NO_CALIBRATION = "no_calibration"
    NOT_CALIBRATED = "not_calibrated"
    CALIBRATES = "calibrates"
    TOO_FEW_SAMPLES = "too_few_samples"
    DRIFTED = "drifted"
    UNBOUNDED = "unbounded"
    NO_KEYPOINTS = "no_keypoints"
    EMPTY = "empty"
    UNDECIDED = "undecided"
    SOLVER_FAILED = "solver_failed"

    def __repr__(self) -> str:
        return repr(self.value)
