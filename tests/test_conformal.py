import numpy as np
import pytest

from surepose.errors import InputError
from surepose.uncertainty.conformal import coverage_range, quantile, samples_needed


def test_the_rank_is_exact_for_every_percentage():
    for n in (1, 8, 9, 19, 49, 99, 199, 299):
        for percent in range(1, 100):
            from_top = (n + 1) * percent // 100
            expected = n + 1 - from_top if from_top else np.inf
            assert quantile(np.arange(n, 0, -1), percent / 100) == expected


def test_infinite_scores_count_like_any_other():
    scores = [*range(18), np.inf]
    assert quantile(scores, 0.1) == 17
    assert quantile(scores, 0.05) == np.inf
    assert quantile([], 0.4) == np.inf


@pytest.mark.parametrize(
    ("epsilon", "confidence", "needed"),
    [(0.1, None, 9), (0.01, None, 99), (0.4, None, 2), (0.9, None, 1), (0.1, 0.95, 29), (0.05, 0.9, 45)],
)
def test_samples_needed_is_where_the_quantile_turns_finite(epsilon, confidence, needed):
    assert samples_needed(epsilon, confidence) == needed
    assert quantile(np.ones(needed), epsilon, confidence) == 1
    assert quantile(np.ones(needed - 1), epsilon, confidence) == np.inf


def simulated_coverage(n, epsilon, confidence=None):
    """For uniform scores, a quantile is its own coverage."""
    draws = np.random.default_rng(0).random((4000, n))
    return np.array([quantile(scores, epsilon, confidence) for scores in draws])


@pytest.mark.parametrize(("n", "epsilon"), [(9, 0.1), (40, 0.1), (25, 0.4)])
def test_coverage_is_as_promised_and_spread_as_stated(n, epsilon):
    coverage = simulated_coverage(n, epsilon)
    assert -0.005 < coverage.mean() - (1 - epsilon) < 1 / (n + 1) + 0.005
    assert np.quantile(coverage, [0.05, 0.95]) == pytest.approx(coverage_range(n, epsilon), abs=0.012)


def test_confidence_makes_the_promise_hold_for_most_calibration_sets():
    assert (simulated_coverage(100, 0.1) >= 0.9).mean() < 0.6
    coverage = simulated_coverage(100, 0.1, confidence=0.9)
    assert 0.9 <= (coverage >= 0.9).mean() < 0.96  # the next stricter rank would give 0.976
    assert np.quantile(coverage, [0.05, 0.95]) == pytest.approx(coverage_range(100, 0.1, 0.9), abs=0.005)


@pytest.mark.parametrize("arguments", [([1], 0), ([1], 1), ([1], np.nan), ([1], 0.1, 1), ([np.nan], 0.5)])
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError):
        quantile(*arguments)
