"""A projection per tap that keeps an image's features within a budget of bytes."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from surepose.io.store import Record

BYTES_PER_VALUE = 2
Taps = list[Tensor]  # one (B, C, H, W) map per tapped layer


def channels_within(shapes: Sequence[Sequence[int]], megabytes: float) -> list[int]:
    """Each (C, H, W) tap keeps channels in inverse proportion to its side: coarse taps say more per cell."""
    channels, heights, widths = np.array(shapes).T
    budgets = np.arange((channels * heights).max() + 1)[:, None]
    kept = (budgets // heights).clip(1, channels)
    fits = kept @ (heights * widths) * BYTES_PER_VALUE <= megabytes * 1e6
    return kept[max(fits.sum() - 1, 0)].tolist()


def fit_reduction(taps_of_images: Iterable[Taps], megabytes: float) -> Record:
    """Principal components of each tap; empty, after one image, if the taps fit as they are."""
    moments: list[Tensor] = []
    for taps in taps_of_images:
        if not moments:
            kept = channels_within([tap.shape[1:] for tap in taps], megabytes)
            if kept == [tap.shape[1] for tap in taps]:
                return {}
            moments = [torch.zeros(tap.shape[1] + 1, tap.shape[1] + 1, dtype=torch.double) for tap in taps]
        for moment, tap in zip(moments, taps):
            cells = torch.nn.functional.pad(tap.movedim(1, -1).flatten(0, 2).cpu().double(), (0, 1), value=1)
            moment += cells.T @ cells
    reduction = {}
    for index, (moment, count) in enumerate(zip(moments, kept)):
        moment = moment / moment[-1, -1]
        mean = moment[-1, :-1]
        basis = torch.linalg.eigh(moment[:-1, :-1] - mean[:, None] * mean)[1].flip(1)[:, :count]
        reduction[str(index)] = {"mean": mean.float().numpy(), "basis": basis.float().numpy()}
    return reduction


def reducer(reduction: Record, device: torch.device) -> Callable[[Taps], Taps]:
    fitted = [
        [torch.from_numpy(tap[name]).to(device) for name in ("mean", "basis")] for tap in reduction.values()
    ]

    def reduced(taps: Taps) -> Taps:
        return [
            ((tap.movedim(1, -1) - mean) @ basis).movedim(-1, 1) for tap, (mean, basis) in zip(taps, fitted)
        ] or taps

    return reduced
