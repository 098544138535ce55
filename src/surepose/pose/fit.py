"""What the refiner returns. Later stages read it without torch."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surepose.geometry.crops import Window
from surepose.geometry.poses import Array, Pose
from surepose.uncertainty.keypoints import Keypoints
from surepose.uncertainty.observation import Observation

KEPT_MATCHES = 400
EVEN_DOUBT = -0.2  # where the score is one half
DOUBT_PER_LOGIT = 0.3


@dataclass(frozen=True, eq=False)
class Fit:
    """A refined pose in the part's centred frame, and the dense matches that gave it."""

    pose: Pose
    covariance: Array  # (6, 6) of a rotation vector and t in the camera's frame, up to a factor
    doubt: float  # the flow's mean log spread; low is good
    window: Window
    points: Array  # (N, 3) on the model
    seen: Array  # (N, 2) in the window
    spread: Array  # (N, 2) Laplace scales, in the window's pixels

    @staticmethod
    def from_record(record: dict[str, Any]) -> "Fit":
        nested: dict[str, Any] = {"pose": Pose(**record["pose"]), "window": Window(**record["window"])}
        return Fit(**record | nested)

    @property
    def score(self) -> float:
        """In (0, 1), and higher for a pose more likely right. It is a ranking, not a probability."""
        return 1 / (1 + math.exp((self.doubt - EVEN_DOUBT) / DOUBT_PER_LOGIT))

    def thinned(self) -> "Fit":
        kept = np.unique(np.linspace(0, len(self.points) - 1, KEPT_MATCHES).astype(int))
        return replace(self, points=self.points[kept], seen=self.seen[kept], spread=self.spread[kept])

    def observed(
        self, K: Array, model_keypoints: Array | None = None, keypoints: Keypoints | None = None
    ) -> Observation:
        return Observation(self.pose, self.score, self.covariance, self.doubt, K, model_keypoints, keypoints)
