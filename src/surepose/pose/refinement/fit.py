"""What the refiner returns. Later stages read it without torch."""

import math
from dataclasses import dataclass, replace

import numpy as np

from surepose.geometry.crops import CropCamera
from surepose.geometry.poses import Array, Pose
from surepose.uncertainty.keypoints import Keypoints
from surepose.uncertainty.observation import Observation

KEPT_MATCHES = 400
EVEN_SUSPICION = -0.25  # where the score is one half
SUSPICION_PER_LOGIT = 0.4
USUAL_AGREEMENT, USUAL_CLUTTER = 0.5, 0.6  # of a scanned mesh on a real photo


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
    agreement: float = USUAL_AGREEMENT  # the share of the model's edges that the photo shows
    inner_agreement: float = USUAL_AGREEMENT  # the same for those inside its convex outline
    clutter: float = USUAL_CLUTTER  # the photo's edges inside the part that the model lacks, per model edge
    is_refuted: bool = False

    @property
    def suspicion(self) -> float:
        """The log flow scale, corrected by the edges: the network overlooks small things."""
        agreed = self.agreement**2 - USUAL_AGREEMENT**2
        return (
            self.log_flow_scale - 2.5 * agreed + 0.4 * math.log((self.clutter + 0.1) / (USUAL_CLUTTER + 0.1))
        )

    @property
    def score(self) -> float:
        """In (0, 1), and higher for a pose more likely right. It is a ranking, not a probability."""
        return (0.49 if self.is_refuted else 1) / (
            1 + math.exp((self.suspicion - EVEN_SUSPICION) / SUSPICION_PER_LOGIT)
        )

    def thinned(self) -> "Fit":
        kept = np.unique(np.linspace(0, len(self.points) - 1, KEPT_MATCHES).astype(int))
        return replace(self, points=self.points[kept], seen=self.seen[kept], spread=self.spread[kept])

    def observed(
        self, K: Array, model_keypoints: Array | None = None, keypoints: Keypoints | None = None
    ) -> Observation:
        return Observation(
            self.pose, self.score, self.covariance, self.log_flow_scale, K, model_keypoints, keypoints
        )
