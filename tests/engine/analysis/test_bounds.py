import numpy as np
import pytest
from scipy import stats

from benchmarks.statistics import COUNTS, ERROR_CURVES, purity_draws, share_draws
from engine.analysis.bounds import UnsupportedError, purity_threshold, share_threshold


def needed(function, *arguments):
    with pytest.raises(UnsupportedError) as refusal:
        function(*arguments)
    return refusal.value.needed


@pytest.mark.parametrize("count", [22, 37, 38, 100, 5000])
def test_equal_weights_give_the_exact_order_statistic(count):
    scores = np.random.default_rng(0).permutation(count) + 1.0
    misses = np.flatnonzero(stats.binom.cdf(np.arange(count), count, 0.1) <= 0.1).max()
    threshold = share_threshold(scores, np.full(count, 0.3), 0.9)
    assert (scores < threshold).sum() == misses
    assert threshold == pytest.approx(misses + 0.5 if misses else 1, abs=1e-3)


@pytest.mark.parametrize("count", [0, 1, 21])
def test_a_share_of_nine_tenths_needs_22_samples(count):
    assert needed(share_threshold, np.arange(float(count)), np.ones(count), 0.9) == 22


def test_ties_and_infinite_scores():
    def threshold(*scores):
        return share_threshold(np.repeat(scores, [2, 48, 50]), np.ones(100), 0.9)

    assert threshold(0.0, 1.0, 2.0) == 0.5
    assert threshold(0.0, np.inf, np.inf) == np.inf
    assert threshold(-np.inf, -np.inf, 1.0) == -np.inf
    assert 0.99 < np.float32(threshold(-np.inf, 1.0, 2.0)) < 1


@pytest.mark.parametrize(
    ("counts", "clustering"),
    [("19 of 100 and one of 3", None), ("100 from 50 to 1", None), ("10 of 100", "patients")],
)
def test_a_mean_over_classes_is_kept_and_not_by_far(counts, clustering):
    missed, refused, share = share_draws(COUNTS[counts], True, 0.9, clustering, 400)
    assert missed <= 0.1
    assert refused == 0
    assert share < 0.95


@pytest.mark.parametrize("curve", ERROR_CURVES)
@pytest.mark.parametrize(("clustering", "weighted"), [(None, False), ("bursts", True)])
def test_purity_is_kept(curve, clustering, weighted):
    assert purity_draws(3000, curve, 0.9, clustering, weighted, 200)[0] <= 0.1


def test_purity_keeps_nearly_as_much_as_an_oracle():
    _, kept, oracle = purity_draws(5000, "calibrated", 0.9, None, False, 30)
    assert kept > oracle - 0.04


def test_purity_keeps_everything_or_whole_ties():
    scores, weights = np.repeat([0.9, 0.5], 200), np.ones(400)
    assert purity_threshold(scores, np.ones(400, bool), weights, 0.9) == 0
    assert purity_threshold(scores, np.arange(400) < 300, weights, 0.9) == pytest.approx(0.7)


def test_a_precision_is_found_for_a_rare_class():
    scores = np.append(np.linspace(0.99, 0.95, 45), np.linspace(0.01, 0, 50_000))
    threshold = purity_threshold(scores, scores > 0.5, np.ones(len(scores)), 0.9)
    assert 45 <= (scores >= threshold).sum() <= 47


def test_a_refused_purity_says_how_many_samples_would_do():
    def flawless(count):
        return np.linspace(0.9, 1, count), np.ones(count, bool), np.ones(count), 0.95

    count = needed(purity_threshold, *flawless(10))
    assert purity_threshold(*flawless(count)) == 0
    assert needed(purity_threshold, *flawless(int(count * 0.9))) == pytest.approx(count, rel=0.1)


def test_no_number_of_samples_supports_a_target_beyond_the_model():
    scores, right = np.linspace(1, 0, 1000), np.arange(1000) % 5 != 4
    assert needed(purity_threshold, scores, right, np.ones(1000), 0.95) is None
