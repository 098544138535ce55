"""Fits that claim the same pixels: two meshes on one thing, or one mesh on it twice."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surepose.geometry.crops import Photo
from surepose.geometry.poses import Array, project
from surepose.mesh.part import Part
from surepose.pose.refinement.fit import Fit
from surepose.pose.refinement.hypotheses import is_same_pose
from surepose.pose.verification.comparison import Comparison, compared, sampled

CONTENDING = -4.0  # the log odds under which a fit takes nothing from another
SAME_PIXELS = 0.7  # of a fit's, on the other
SAME_EDGE = 2.0  # in sharp pixels
BORROWED = 0.5  # of the edges that speak for a fit: with more on the other's edges, it has no life of its own
PLAINLY = 0.7  # how well the edges that a fit alone has must show, if it is to be a thing of its own
EDGE_PIXELS_PER_LOGIT = 4.0


@dataclass(frozen=True, eq=False)
class Claim:
    photo: Photo
    part: Part
    fit: Fit

    @cached_property
    def comparison(self) -> Comparison | None:
        return compared(self.photo, self.part.low_poly, self.fit.pose)

    @cached_property
    def box(self) -> Array:
        flat = project(self.fit.pose.apply(self.fit.points), np.eye(3))
        return np.array([flat.min(0), flat.max(0)])


def contested(claims: Sequence[Claim]) -> list[Fit]:
    """Each claim's fit, with the others that explain its pixels as its rivals."""
    fits = [claim.fit for claim in claims]
    order = sorted(
        (n for n, fit in enumerate(fits) if fit.log_odds > CONTENDING), key=lambda n: -fits[n].score
    )
    for first, second in itertools.combinations(order, 2):
        one, other = claims[first], claims[second]
        if (np.maximum(one.box[0], other.box[0]) > np.minimum(one.box[1], other.box[1])).any():
            continue
        if one.part is other.part and is_same_pose(one.part, one.fit.pose, other.fit.pose):
            fits[second] = fits[second].rivalled(one.fit.log_odds)
        elif one.comparison and other.comparison:
            sides = (
                _Side(one, one.comparison, other.comparison),
                _Side(other, other.comparison, one.comparison),
            )
            lead = sides[0].own_evidence - sides[1].own_evidence
            if min(side.covered for side in sides) > SAME_PIXELS:
                if not all(side.is_plainly_there for side in sides):
                    fits[first] = fits[first].rivalled(other.fit.log_odds - lead)
                    fits[second] = fits[second].rivalled(one.fit.log_odds + lead)
            elif sides[1].is_piece:
                fits[second] = fits[second].rivalled(one.fit.log_odds)
            elif sides[0].is_piece and other.fit.log_odds > 0:
                # The larger explains all that the smaller does, and more.
                fits[first] = fits[first].rivalled(one.fit.log_odds + other.fit.log_odds)
    return fits


@dataclass(frozen=True, eq=False)
class _Side:
    """One of two claims, as the other's crop shows it."""

    claim: Claim
    own: Comparison
    other: Comparison

    def _in_other(self, points: Array) -> Array:
        camera = self.other.view.crop_camera
        return project(self.claim.fit.pose.apply(points), camera.K @ camera.aim)

    @cached_property
    def covered(self) -> float:
        """The share of its pixels that the other claims too."""
        return float((sampled(self.other.distance_outside, self._in_other(self.claim.fit.points)) < 1).mean())

    @cached_property
    def is_own(self) -> Array:
        """For each of its edges, whether the other has none there."""
        return sampled(self.other.edge_distance, self._in_other(self.own.view.edges.points)) > SAME_EDGE

    @property
    def own_evidence(self) -> float:
        """In log odds: the edges that it alone has speak for it where they show, and against it where not."""
        view, shown = self.own.view, self.own.shown
        length = len(view.edges.all_pixels) / len(shown) / view.pixel
        # Only as far as the shared edges show that the mesh is exact: a scan's edges prove little.
        exactness = float(shown[~self.is_own].sum() / len(shown)) ** 2
        return float((shown[self.is_own] - 0.5).sum() * length * exactness / EDGE_PIXELS_PER_LOGIT)

    @property
    def _borrows(self) -> bool:
        # A printed part has an edge near almost anything, so only the share beyond chance counts.
        chance = (
            sampled(self.other.edge_distance, self._in_other(self.claim.fit.points)) <= SAME_EDGE
        ).mean()
        shown = self.own.shown
        return bool(shown[~self.is_own].sum() > (chance + BORROWED * (1 - chance)) * shown.sum())

    @property
    def is_piece(self) -> bool:
        """As a plate is of a block's side. A small part before a large one has edges of its own."""
        return self.covered > SAME_PIXELS and self._borrows

    @property
    def is_plainly_there(self) -> bool:
        return not self._borrows and bool(self.own.shown[self.is_own].sum() > PLAINLY * self.is_own.sum())
