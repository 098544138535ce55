"""A projection per feature map that keeps an image's features within a budget of bytes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from surepose.cache.store import Record

BYTES_PER_VALUE = 2
FeatureMaps = list[Tensor]  # one (B, C, H, W) map per tapped layer


def channels_within(shapes: Sequence[Sequence[int]], megabytes: float) -> list[int]:
    """Each (C, H, W) map keeps channels in inverse proportion to its side: coarse ones say more per patch."""
    channels, heights, widths = np.array(shapes).T
    budgets = np.arange((channels * heights).max() + 1)[:, None]
    kept = (budgets // heights).clip(1, channels)
    fits = kept @ (heights * widths) * BYTES_PER_VALUE <= megabytes * 1e6
    return kept[max(fits.sum() - 1, 0)].tolist()


def fit_reduction(feature_maps_of_images: Iterable[FeatureMaps], megabytes: float) -> Record:
    """Principal components of each feature map; empty, after one image, if they fit as they are."""
    moments: list[Tensor] = []
    for feature_maps in feature_maps_of_images:
        if not moments:
            kept = channels_within([feature_map.shape[1:] for feature_map in feature_maps], megabytes)
            if kept == [feature_map.shape[1] for feature_map in feature_maps]:
                return {}
            moments = [
                torch.zeros(feature_map.shape[1] + 1, feature_map.shape[1] + 1, dtype=torch.double)
                for feature_map in feature_maps
            ]
        for moment, feature_map in zip(moments, feature_maps):
            patches = torch.nn.functional.pad(
                feature_map.movedim(1, -1).flatten(0, 2).cpu().double(), (0, 1), value=1
            )
            moment += patches.T @ patches
    reduction = {}
    for index, (moment, count) in enumerate(zip(moments, kept)):
        moment = moment / moment[-1, -1]
        mean = moment[-1, :-1]
        basis = torch.linalg.eigh(moment[:-1, :-1] - mean[:, None] * mean)[1].flip(1)[:, :count]
        reduction[str(index)] = {"mean": mean.float().numpy(), "basis": basis.float().numpy()}
    return reduction


def reducer(reduction: Record, device: torch.device) -> Callable[[FeatureMaps], FeatureMaps]:
    fitted = [
        [torch.from_numpy(feature_map[name]).to(device) for name in ("mean", "basis")]
        for feature_map in reduction.values()
    ]

    def reduced(feature_maps: FeatureMaps) -> FeatureMaps:
        return [
            ((feature_map.movedim(1, -1) - mean) @ basis).movedim(-1, 1)
            for feature_map, (mean, basis) in zip(feature_maps, fitted)
        ] or feature_maps

    return reduced
