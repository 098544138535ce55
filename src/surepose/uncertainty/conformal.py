"""Split-conformal quantiles, and how much their coverage varies with the calibration set."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv

from surepose.errors import InputError


def quantile(scores: ArrayLike, epsilon: float, confidence: float | None = None) -> float:
    """The value that a new score stays at or under with probability at least 1 - epsilon.

    That probability is an average over calibration sets. With `confidence`, it holds for this very set
    with that probability. The answer is infinite when there are fewer scores than `samples_needed`.
    """
    ordered = np.sort(np.asarray(scores, float).ravel())
    if np.isnan(ordered).any():
        raise InputError("A calibration score is NaN. Give a failed detection an infinite score instead.")
    rank = _rank_from_top(len(ordered), epsilon, confidence)
    return float(ordered[-rank]) if rank else math.inf


def samples_needed(epsilon: float, confidence: float | None = None) -> int:
    """The fewest calibration scores that can give a finite quantile."""
    _check_levels(epsilon, confidence)
    estimate = 1 / epsilon - 1
    if confidence is not None:
        estimate = max(estimate, math.log1p(-confidence) / math.log1p(-epsilon))
    # The rank has the last word, so that the two cannot disagree by a rounding.
    count = max(math.floor(estimate) - 1, 1)
    while not _rank_from_top(count, epsilon, confidence):
        count += 1
    return count


def coverage_range(n: int, epsilon: float, confidence: float | None = None) -> tuple[float, float]:
    """The 5% and 95% points of the coverage that a calibration set of `n` scores gives."""
    rank = _rank_from_top(n, epsilon, confidence)
    if not rank:
        return 1.0, 1.0  # an infinite quantile covers everything
    low, high = betaincinv(n + 1 - rank, rank, [0.05, 0.95])
    return float(low), float(high)


def _rank_from_top(n: int, epsilon: float, confidence: float | None) -> int:
    """Which score is the quantile: 1 for the largest, 0 for none. Coverage is Beta(n + 1 - rank, rank)."""
    _check_levels(epsilon, confidence)
    # 0.29 * 100 is 28.999999999999996 in floating point.
    rank = min(math.floor((n + 1) * epsilon * (1 + 1e-14)), n)
    if confidence is None:
        return rank
    ranks = np.arange(1, rank + 1)
    return int(np.count_nonzero(betainc(ranks, n + 1 - ranks, epsilon) >= confidence))


def _check_levels(epsilon: float, confidence: float | None) -> None:
    if not 0 < epsilon < 1:
        raise InputError(f"epsilon is {epsilon}, but must lie between 0 and 1: 0.1 asks for 90% coverage.")
    if confidence is not None and not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence}, but must lie between 0 and 1, such as 0.95.")
