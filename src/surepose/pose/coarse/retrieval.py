"""Ranking an object's templates against a crop."""

import numpy as np
import torch
from torch import Tensor

from surepose.features.devices import dot_products
from surepose.features.extractor import GRID, PATCH_CENTRES
from surepose.geometry.poses import Array
from surepose.pose.onboarding.gallery import MAX_PATCHES, Gallery

COARSE_PATCHES, COARSE_DIMENSIONS = 20, 28
SHORTLIST = 64
DISPLACEMENT_PENALTY = 1.0  # in cosine, per squared side of the crop


def patch_similarities(
    gallery: Gallery, query: Tensor, templates: Array | slice, count: int = MAX_PATCHES
) -> Tensor:
    """(templates, count, crop's patches): cosines, less a penalty on how far a patch would have to move."""
    places = (PATCH_CENTRES - (GRID - 1) / 2) / GRID * DISPLACEMENT_PENALTY**0.5
    squares, ones = places.square().sum(1, keepdim=True), torch.ones(len(places), 1)
    # Four more dimensions let the one product give the penalty too.
    template_side = torch.cat([2 * places, -squares, -ones], 1).to(query)[gallery.patches[templates, :count]]
    crop_side = torch.cat([places, ones, squares], 1).to(query)
    descriptors = gallery.descriptors[templates, :count, : query.shape[1]]
    return dot_products(torch.cat([descriptors, template_side], 2), torch.cat([query, crop_side], 1))


def _mean_best_match(similarities: Tensor, counts: Array) -> Array:
    best = similarities.amax(2).float().cpu().numpy()
    return best.mean(1, where=np.arange(best.shape[1]) < counts[:, None])


def coarse_scores(gallery: Gallery, query: Tensor, hasty: bool = False) -> Array:
    """A cheap score for every template, from a few of its patches.

    Their main directions alone are enough for the best two templates, but not for the best eight.
    """
    query = query[:, :COARSE_DIMENSIONS] if hasty else query
    blocks = [slice(start, start + 128) for start in range(0, len(gallery.counts), 128)]
    return np.concatenate(
        [
            _mean_best_match(patch_similarities(gallery, query, b, COARSE_PATCHES), gallery.counts[b])
            for b in blocks
        ]
    )


def rank(gallery: Gallery, query: Tensor, first_pass: Array, first_pass_share: float = 0.0) -> Array:
    """All templates, the best first. Those that the first pass likes most are judged by all their patches."""
    shortlist, rest = np.split(np.argsort(-first_pass, kind="stable"), [SHORTLIST])
    scores = _mean_best_match(patch_similarities(gallery, query, shortlist), gallery.counts[shortlist])
    return np.r_[
        shortlist[np.argsort(-scores - first_pass_share * first_pass[shortlist], kind="stable")], rest
    ]
