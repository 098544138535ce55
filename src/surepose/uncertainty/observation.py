"""The estimator's evidence, in the form that calibration and bounds take."""

from dataclasses import dataclass

from surepose.geometry.poses import Array, Pose
from surepose.uncertainty.keypoints import Keypoints


@dataclass(frozen=True, eq=False)
class Observation:
    """What the estimator says about one detection, in the part's centred frame."""

    pose: Pose
    score: float
    covariance: Array
    log_flow_scale: float
    K: Array
    model_keypoints: Array | None = None
    keypoints: Keypoints | None = None
    views: int = 1  # with more, `covariance` is the expected one already
