"""Whether new photos are unlike the calibration photos, by signals that need no labels."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from surepose.geometry.poses import Array

LEVEL = 0.01
SHUFFLES = 1999
MOST_PHOTOS = 2000  # on each side
MIN_PHOTOS_FOR_RANGE = 9
Signals = Mapping[str, float]  # of one photo, by name


def drift(calibration: Sequence[Signals], new: Sequence[Signals]) -> str | None:
    """What changed, in words. Where all photos are exchangeable it answers at most LEVEL of the time.

    It is a permutation test of the largest rank sum, so the level holds over all signals at once.
    """
    rng = np.random.default_rng(0)
    calibration, new = (
        [side[index] for index in rng.permutation(len(side))[:MOST_PHOTOS]] for side in (calibration, new)
    )
    names = sorted(set().union(*calibration) & set().union(*new))
    if not names:
        return None
    values = np.array([[photo.get(name, math.nan) for name in names] for photo in (*calibration, *new)])
    ranks = np.stack([_standard_ranks(column) for column in values.T], 1)
    is_new = np.arange(len(values)) >= len(calibration)
    shuffled = [np.abs(rng.permutation(is_new) @ ranks).max() for _ in range(SHUFFLES)]
    limit = np.sort(shuffled)[-round(LEVEL * (SHUFFLES + 1))] + 1e-9
    sums = is_new @ ranks
    changes = [
        f"{names[index]} is {'higher' if sums[index] > 0 else 'lower'}"
        for index in np.argsort(-np.abs(sums))[:3]
        if abs(sums[index]) > limit
    ]
    if not changes:
        return None
    return (
        "The promise no longer applies: these photos have drifted from the calibration's "
        f"({', '.join(changes)}). Calibrate on photos like these."
    )


def _standard_ranks(values: Array) -> Array:
    """With mean 0 and length 1. A missing value counts for neither side."""
    ordered = np.sort(values[~np.isnan(values)])
    centred = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - len(ordered)
    ranks = np.where(np.isnan(values), 0.0, centred)
    return ranks / max(float(np.linalg.norm(ranks)), 1e-9)


def far_outside(calibration: Sequence[Signals], photo: Signals) -> str:
    """A hint for one photo, which is too few for `drift`. It has no stated level."""
    far = []
    for name, value in photo.items():
        known = [each[name] for each in calibration if name in each]
        if len(known) >= MIN_PHOTOS_FOR_RANGE:
            low, high = min(known), max(known)
            far += [] if 2 * low - high <= value <= 2 * high - low else [name]
    if not far:
        return ""
    return f"This photo is far from the calibration's in {', '.join(far)}, so the promise may not apply."
