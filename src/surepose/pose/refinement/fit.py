"""What the refiner returns. Later stages read it without torch."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from surepose.geometry.crops import CropCamera
from surepose.geometry.poses import Array, Pose
from surepose.uncertainty.keypoints import Keypoints
from surepose.uncertainty.observation import Observation

KEPT_MATCHES = 400
HOPELESS = -30.0  # the log odds of a pose that is unverified, or of a rival that there is not
SURE = 0.5  # the score from which a pose passes verification
# A rival's odds count this many times, so that a near tie is not sure either way.
RIVAL_WEIGHT = 2.0
# A less sure pose has larger errors than its matches suggest, so its covariance is divided by its score.
LEAST_SCORE = 0.01


def probability(log_odds: float, rival_log_odds: float) -> float:
    """That a pose is right, when otherwise either its rival is or neither."""
    return float(expit(log_odds - np.logaddexp(0, rival_log_odds + math.log(RIVAL_WEIGHT))))


@dataclass(frozen=True, eq=False)
class Fit:
    """A refined pose in the part's centred frame, and the dense matches that gave it."""

    pose: Pose
    covariance: Array  # (6, 6) of a rotation vector and t in the camera's frame, up to a factor
    log_flow_scale: float  # the flow's mean log spread; low is good
    crop_camera: CropCamera
    points: Array  # (N, 3) on the model
    seen: Array  # (N, 2) in the crop camera
    spread: Array  # (N, 2) Laplace scales, in the crop camera's pixels
    agreement: float = 0.0  # the share of the model's edges that the photo shows
    clutter: float = 0.0  # the photo's edges inside the part that the model lacks, per model edge
    log_odds: float = HOPELESS  # that the pose is right, judged by itself
    rival_log_odds: float = HOPELESS  # of the best other explanation of its pixels

    @property
    def score(self) -> float:
        return probability(self.log_odds, self.rival_log_odds)

    def rivalled(self, log_odds: float) -> "Fit":
        return replace(self, rival_log_odds=log_odds) if log_odds > self.rival_log_odds else self

    def thinned(self) -> "Fit":
        kept = np.unique(np.linspace(0, len(self.points) - 1, KEPT_MATCHES).astype(int))
        return replace(self, points=self.points[kept], seen=self.seen[kept], spread=self.spread[kept])

    def observed(
        self, K: Array, model_keypoints: Array | None = None, keypoints: Keypoints | None = None
    ) -> Observation:
        covariance = self.covariance / max(self.score, LEAST_SCORE)
        return Observation(
            self.pose, self.score, covariance, self.log_flow_scale, K, model_keypoints, keypoints
        )
