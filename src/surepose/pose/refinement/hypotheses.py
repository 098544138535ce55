"""Refining hypotheses side by side, and dropping the doubtful ones after each step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Pose, angle_between, unit
from surepose.mesh.part import Part
from surepose.pose.presets import Preset
from surepose.pose.refinement.align import aligned, sharpened
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.flownet import FlowNet
from surepose.pose.refinement.step import refine_once
from surepose.pose.verification.verifier import Verifier, shipped_verifier

FAVOURITES = 3  # hypotheses that are tried before the rest
HOPEFUL_FLOW_SCALE, SURE_FLOW_SCALE = 0.8, -1.0  # after a favourite's first step, and its last
CONTENDING = 0.7  # in log flow scale: a finalist that is further behind the leader cannot win on its edges
FOLLOWED_STEPS, FOLLOWED_FLOW_SCALE, AT_REST_DEG = 7, -0.7, 1.0
SAME_DEG = 4.0
RIVAL_DEG, RIVAL_SHIFT = (
    20.0,
    0.2,
)  # a pose that is further away, in degrees or in diameters, is another answer
FLAT = 0.3  # what is seen of a part is flat if it is this thin for its width


@dataclass(frozen=True, eq=False)
class HypothesisRefiner:
    photo: Photo
    part: Part
    network: FlowNet | None = None
    verifier: Verifier | None = None
    judged: list[Fit] = field(default_factory=list)  # every finalist so far, which a second attempt must beat

    def best_fit(self, hypotheses: Sequence[Pose], preset: Preset) -> Fit | None:
        """Verified, aligned and sharpened."""
        preset = preset.suited_to(self.part.mesh)
        fits, early = self.step(hypotheses[:FAVOURITES]), []
        # A bare mesh looks sure in wrong poses too, so all of its hypotheses are heard.
        if fits and fits[0].log_flow_scale < HOPEFUL_FLOW_SCALE and self.part.mesh.has_colour:
            early, fits = [self._followed(fits[0])], fits[1:]
        if not early or (early[0].log_flow_scale > SURE_FLOW_SCALE and len(hypotheses) > FAVOURITES):
            fits = self.rounds(
                _by_log_flow_scale(fits + self.step(hypotheses[FAVOURITES:])), preset.survivors
            )
            early = _by_log_flow_scale(early + fits)
        if not early:
            return None
        self.judged.clear()
        best = max(self.finalists(early), key=_log_odds)
        # A flipped part looks sure on its own, yet loses a direct comparison with the true pose.
        flips = [best.pose @ Pose.from_matrix(motion) for motion in self.part.near_symmetries]
        rivals = [
            fit
            for fit in self.step(flips + tilted_away(best))
            if fit.log_flow_scale < best.log_flow_scale + CONTENDING
        ]
        self.finalists(self.rounds(rivals, (4,)))
        return self.finished(self.winner(self.judged))

    def step(self, poses: Sequence[Pose]) -> list[Fit]:
        """The least doubtful first."""
        return _by_log_flow_scale(
            list(filter(None, refine_once(self.photo, self.part.low_poly, poses, self.network)))
        )

    def rounds(
        self, fits: list[Fit], survivors: Sequence[int], restart: Callable[[Fit], Pose] = lambda fit: fit.pose
    ) -> list[Fit]:
        for count in survivors:
            fits = self.step([restart(fit) for fit in self._distinct(fits)[:count]]) or fits
        return fits

    def finalists(self, fits: list[Fit]) -> list[Fit]:
        contenders = [
            fit for fit in self._distinct(fits) if fit.log_flow_scale < fits[0].log_flow_scale + CONTENDING
        ]
        self.judged.extend(verified := [self.verified(fit) for fit in contenders])
        return verified

    def verified(self, fit: Fit) -> Fit:
        """Aligned, and judged by itself."""
        fit = aligned(self.photo, self.part.mesh, fit.thinned())
        return (self.verifier or shipped_verifier()).verified(self.photo, self.part, fit)

    def winner(self, finalists: Sequence[Fit]) -> Fit:
        """The likeliest, with the best other answer as its rival."""
        winner = max(finalists, key=_log_odds)
        odds = [fit.log_odds for fit in finalists if not is_same_pose(self.part, winner.pose, fit.pose)]
        return winner.rivalled(max(odds)) if odds else winner

    def finished(self, winner: Fit) -> Fit:
        return sharpened(self.photo, self.part.mesh, winner)

    def _followed(self, fit: Fit) -> Fit:
        """Until it comes to rest. The network is sure of a printed part while that still turns."""
        for number in range(FOLLOWED_STEPS):
            before, fit = fit, self.rounds([fit], [1])[0]
            is_at_rest = angle_between(before.pose.R, fit.pose.R) < AT_REST_DEG
            if number and (is_at_rest or fit.log_flow_scale > FOLLOWED_FLOW_SCALE):
                break
        return fit

    def _distinct(self, fits: list[Fit]) -> list[Fit]:
        """Hypotheses that have met need not both go on."""
        kept: list[Fit] = []
        for fit in fits:
            rotations, _ = self.part.symmetries.twins(fit.pose)
            if not any(
                angle_between(rotations, other.pose.R).min() < SAME_DEG
                and np.linalg.norm(fit.pose.t - other.pose.t) < 0.2 * self.part.mesh.diameter
                for other in kept
            ):
                kept.append(fit)
        return kept


def is_same_pose(part: Part, one: Pose, other: Pose) -> bool:
    """As an answer. Depth does not count, since one photo hardly tells it."""
    rotations, translations = part.symmetries.twins(one)
    aside = np.linalg.norm(np.cross(translations, unit(other.t)), axis=1)
    return bool(
        ((angle_between(rotations, other.R) < RIVAL_DEG) & (aside < RIVAL_SHIFT * part.mesh.diameter)).any()
    )


def tilted_away(fit: Fit) -> list[Pose]:
    """A flat face looks nearly the same when it is tilted as far the other way."""
    seen = fit.pose.apply(fit.points)
    variances, axes = np.linalg.eigh(np.cov(seen.T))
    if variances[0] > FLAT**2 * variances[1]:
        return []
    centre = seen.mean(0)
    turn = (np.eye(3) - 2 * np.outer(unit(centre), unit(centre))) @ (
        np.eye(3) - 2 * np.outer(*[axes[:, 0]] * 2)
    )
    return [Pose(turn, centre - turn @ centre) @ fit.pose]


def _by_log_flow_scale(fits: list[Fit]) -> list[Fit]:
    return sorted(fits, key=lambda fit: fit.log_flow_scale)


def _log_odds(fit: Fit) -> float:
    return fit.log_odds
