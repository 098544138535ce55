"""Whether new photos are unlike the calibration photos, by signals that need no labels."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from surepose.geometry.poses import Array
from surepose.pose.records import Outcome

LEVEL = 0.01
SHUFFLES = 1999
MOST_PHOTOS = 2000  # on each side
MIN_PHOTOS_FOR_RANGE = 9
# Signals are logarithms, so these are shares.
SAME_PHOTO = 0.02  # photos that differ by less in every signal count once
LEAST_SHIFT = 0.15  # enough photos would show any shift, however harmless
Signals = Mapping[str, float]  # of one photo, by name


def signals_of(outcomes: Sequence[Outcome], names: Mapping[int, str]) -> dict[str, float]:
    """Of each part's surest pose in a photo. `names` are those that the calibration knows the parts by."""
    surest = {each.obj_id: each for each in reversed(outcomes) if each.accepted and each.obj_id in names}
    return {
        f"{what} of object {names[obj_id]}": value
        for obj_id, outcome in surest.items()
        for what, value in outcome.appearance.items()
    }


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
    is_new = np.arange(len(values)) >= len(calibration)
    kept = np.r_[_distinct(values[~is_new]), _distinct(values[is_new])]
    values, is_new = values[kept], is_new[kept]
    ranks = np.stack([_standard_ranks(column) for column in values.T], 1)
    shifts = np.abs(np.nanmedian(values[is_new], 0) - np.nanmedian(values[~is_new], 0))
    shuffled = [np.abs(rng.permutation(is_new) @ ranks).max() for _ in range(SHUFFLES)]
    limit = np.sort(shuffled)[-round(LEVEL * (SHUFFLES + 1))] + 1e-9
    sums = is_new @ ranks
    changes = [
        f"{names[index]} is {'higher' if sums[index] > 0 else 'lower'}"
        for index in np.argsort(-np.abs(sums))
        if abs(sums[index]) > limit and shifts[index] > LEAST_SHIFT
    ][:3]
    if not changes:
        return None
    return (
        "The promise no longer applies: these photos have drifted from the calibration's "
        f"({', '.join(changes)}). Calibrate on photos like these."
    )


def _distinct(values: Array) -> Array:
    filled = np.nan_to_num(values, nan=1e9)
    return ~np.tril(cdist(filled, filled, "chebyshev") < SAME_PHOTO, -1).any(1)


def _standard_ranks(values: Array) -> Array:
    """With mean 0 and length 1. A missing value counts for neither side."""
    ordered = np.sort(values[~np.isnan(values)])
    centred = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right") - len(ordered)
    ranks = np.where(np.isnan(values), 0.0, centred)
    return ranks / max(float(np.linalg.norm(ranks)), 1e-9)


def far_outside(calibration: Sequence[Signals], photo: Signals) -> str:
    """One photo is too few for `drift`. It may lie outside the calibration's range by that range's width."""
    far = []
    for name, value in photo.items():
        known = [each[name] for each in calibration if name in each]
        if len(known) >= MIN_PHOTOS_FOR_RANGE:
            low, high = min(known), max(known)
            reach = max(high - low, 2 * LEAST_SHIFT)
            far += [] if low - reach <= value <= high + reach else [name]
    if not far:
        return ""
    return (
        f"The promise does not apply: this photo is far from the calibration's in {', '.join(far)}. "
        "Calibrate on photos like it."
    )
