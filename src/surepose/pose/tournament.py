"""Refining hypotheses side by side, and dropping the doubtful ones after each step."""

from collections.abc import Sequence

from surepose.geometry.crops import Photo
from surepose.geometry.part import Part
from surepose.geometry.poses import Pose
from surepose.pose.fit import Fit
from surepose.pose.presets import Preset
from surepose.pose.refine import refine_once


def best_fit(photo: Photo, part: Part, hypotheses: Sequence[Pose], preset: Preset) -> Fit | None:
    fits = step(photo, part, hypotheses)
    for count in preset.survivors[:-1]:
        fits = step(photo, part, [fit.pose for fit in fits[:count]]) or fits
    if not fits:
        return None
    # A flipped part looks sure on its own, yet loses a direct comparison with the true pose.
    flipped = step(photo, part, [fits[0].pose @ Pose.from_matrix(motion) for motion in part.near_symmetries])
    finalists = fits[: preset.survivors[-1]] + flipped[:2]
    return (step(photo, part, [fit.pose for fit in finalists]) or fits)[0].thinned()


def step(photo: Photo, part: Part, poses: Sequence[Pose]) -> list[Fit]:
    """The least doubtful first."""
    return sorted(filter(None, refine_once(photo, part.mesh, poses)), key=lambda fit: fit.doubt)
