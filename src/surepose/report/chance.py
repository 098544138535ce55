"""How far a measured coverage may stray by chance, though the bounds keep their promise."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from surepose.uncertainty.conformal import quantile

DRAWS = 4000
CURVE_EPSILONS = np.arange(2, 62, 2) / 100
Scores = Mapping[tuple[int, str], Sequence[float]]  # by object id and method


def chance_range(
    sizes: Iterable[tuple[int, int]], epsilon: float, confidence: float | None = None
) -> tuple[float, float]:
    """The 5% and 95% points of pooled coverage, given each object's numbers of calibration and test samples.

    It is `coverage_range`, widened by the luck of the test photos.
    """
    rng, covered, total = np.random.default_rng(0), np.zeros(DRAWS), 0
    for calibrated, tested in sizes:
        rank = quantile(np.arange(1, calibrated + 1), epsilon, confidence)
        share = rng.beta(rank, calibrated + 1 - rank, DRAWS) if math.isfinite(rank) else 1.0
        covered += rng.binomial(tested, share, DRAWS)
        total += tested
    low, high = np.quantile(covered / total, [0.05, 0.95], method="inverted_cdf")
    return float(low), float(high)


def verdict(coverage: float, epsilon: float, least_by_chance: float) -> str:
    rounding = 1e-9
    if coverage + rounding >= 1 - epsilon:
        return "holds"
    return "within chance" if coverage + rounding >= least_by_chance else "falls short"


def coverage_curves(calibration: Scores, test: Scores, confidence: float | None) -> pd.DataFrame:
    """By method and epsilon, the share of test scores within their object's quantile, where it has one."""
    rows = []
    for method in dict.fromkeys(method for _, method in test):
        pairs = [(calibration[key], np.array(scores)) for key, scores in test.items() if key[1] == method]
        for epsilon in CURVE_EPSILONS:
            within = [
                (len(calibrated), tested <= limit)
                for calibrated, tested in pairs
                if math.isfinite(limit := quantile(calibrated, epsilon, confidence))
            ]
            if within:
                by_chance = chance_range(
                    [(count, len(flags)) for count, flags in within], epsilon, confidence
                )
                rows.append(
                    (method, epsilon, np.concatenate([flags for _, flags in within]).mean(), *by_chance)
                )
    return pd.DataFrame(rows, columns=["method", "epsilon", "coverage", "low", "high"])
