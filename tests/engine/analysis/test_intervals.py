from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from benchmarks.statistics import COUNTS, Model, gain_draws, interval_draws, mixes
from engine.analysis.intervals import (
    Samples,
    class_intervals,
    class_mean_interval,
    figure_interval,
    mean_interval,
    paired_gain,
    share_interval,
    wilson,
)
from engine.analysis.tally import GOALS


def answered(count=600, classes=4, accuracy=0.8, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    return np.where(rng.random(count) < accuracy, labels, (labels + 1) % classes), labels


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5, 6, 7, 8, 20, 300])
def test_wilson_covers_every_share(count):
    hits, truth = np.arange(count + 1), np.linspace(0, 1, 4001)[:, None]
    low, high = wilson(hits / count, np.full(count + 1, count))
    covered = (stats.binom.pmf(hits, count, truth) * ((low <= truth) & (truth <= high))).sum(axis=1)
    assert covered.min() >= 0.9


def test_wilson_agrees_with_scipy_past_two_hits():
    expected = stats.binomtest(7, 20).proportion_ci(method="wilson")
    assert np.ravel(wilson(np.array([0.35]), np.array([20]))) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("counts", "error", "mix", "clustering"),
    [
        ("19 of 100 and one of 3", 0.3, "no mix", None),
        ("19 of 100 and one of 3", 0.5, "balanced", None),
        ("2 classes, 300 and 5", 0.15, "steep", "bursts"),
        ("10 from 200 to 1", 0.01, "no mix", None),
        ("10 of 100", 0.15, "no mix", "patients"),
        ("1,000 from 10 to 1", 0.5, "steep", None),
    ],
)
def test_intervals_cover(counts, error, mix, clustering):
    model = Model.long_tailed(COUNTS[counts], error, mixes(len(COUNTS[counts]))[mix])
    results = interval_draws(model, clustering, 200)
    assert not {name: covered for name, (covered, _) in results.items() if covered < 0.9}


def test_intervals_are_tight_where_samples_are_many():
    results = interval_draws(Model.long_tailed(np.full(5, 400), 0.3), None, 200)
    assert max(width for name, (_, width) in results.items() if "precision" not in name) < 1.3


def test_a_gain_of_zero_is_noise_when_a_class_has_five_samples():
    assert gain_draws("balanced-accuracy", [2000, 5], [0, 0.1], [0.1, 0], 300) < 0.08


@pytest.mark.parametrize("goal", GOALS)
def test_a_clear_gain_is_found(goal):
    assert gain_draws(goal, COUNTS["10 of 100"], 0.08, 0.03, 100) > 0.9


@pytest.mark.parametrize("goal", GOALS)
@pytest.mark.parametrize("mix", [None, np.array([0.7, 0.2, 0.1, 0, 0])])
@pytest.mark.parametrize("clusters", [None, np.arange(600) // 7 * 10**15 - 5])
def test_a_gain_agrees_with_itself_and_with_the_tally(goal, mix, clusters):
    baseline, labels = answered()
    samples = Samples(labels, 5, mix, clusters)
    same = paired_gain(goal, baseline, baseline, samples)
    assert (same.difference, same.p_value, same.within_noise) == (0, 1, True)
    for accuracy in np.linspace(0.6, 1, 21):
        answers, _ = answered(accuracy=accuracy, seed=1)
        gain = paired_gain(goal, answers, baseline, samples)
        expected = samples.tally(answers).score(goal) - samples.tally(baseline).score(goal)
        assert gain.difference == pytest.approx(expected)
        low, high = gain.interval
        assert gain.within_noise == (low <= 0 <= high) == (gain.p_value >= 0.05)
        assert [type(field) for field in astuple(gain)] == [float, tuple, float, float, bool]


def test_macro_f1_has_the_width_of_a_bootstrap():
    answers, labels = answered(2000)
    rows = np.random.default_rng(1).integers(2000, size=(300, 2000))
    spread = np.std([f1_score(labels[r], answers[r], average="macro") for r in rows])
    low, high = figure_interval("macro-f1", answers, Samples(labels, 4))
    assert high - low == pytest.approx(2 * 1.96 * spread, rel=0.15)


@pytest.mark.parametrize("goal", GOALS)
def test_copies_in_one_cluster_add_nothing(goal):
    answers, labels = answered()
    copies = Samples(labels.repeat(5), 4, clusters=np.arange(600).repeat(5))
    assert figure_interval(goal, answers.repeat(5), copies) == pytest.approx(
        figure_interval(goal, answers, Samples(labels, 4)), abs=0.003
    )


def test_a_subset_of_classes_ignores_the_others():
    answers, labels = answered()
    samples, rows = Samples(labels, 5), labels < 2
    interval = figure_interval("balanced-accuracy", answers, samples, np.arange(5) < 2)
    hit = (answers == labels)[rows]
    assert interval == pytest.approx(class_mean_interval(hit, Samples(labels[rows], 2)))
    assert figure_interval("balanced-accuracy", answers, samples, np.arange(5) == 4) is None
    assert share_interval(rows, np.zeros(600, bool), samples) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("clustered", [False, True])
def test_tiny_splits_give_intervals_that_hold_their_figure(mixed, clustered):
    rng = np.random.default_rng(0)
    for count in rng.integers(1, 9, 150):
        labels, answers = rng.integers(4, size=(2, count))
        clusters = rng.integers(3, size=count) if clustered else None
        samples = Samples(labels, 4, rng.dirichlet(np.ones(4)) if mixed else None, clusters)
        tally, per_class = samples.tally(answers), class_intervals(answers, samples)
        for goal in GOALS:
            low, high = figure_interval(goal, answers, samples)
            assert 0 <= low <= tally.score(goal) + 1e-9 <= high + 2e-9 <= 1 + 2e-9
            assert high - low > 0.1
        for name in ("recall", "precision", "f1"):
            figure, (low, high) = getattr(tally, name), getattr(per_class, name)
            assert (np.isnan(low) == np.isnan(figure)).all()
            assert (np.isnan(high) == np.isnan(figure)).all()
            assert not ((figure < low - 1e-9) | (high + 1e-9 < figure)).any()
        low, high = mean_interval(np.zeros(count), samples)
        assert low == 0 < high


def test_a_rare_class_widens_the_interval_no_more_than_it_can_move_the_figure():
    """Large sources, and a class of seven images from seven of them that is never found."""
    answers, labels = answered(5000, classes=19)
    labels[::715] = 19
    samples = Samples(labels, 20, clusters=np.arange(5000) // 250)
    low, high = figure_interval("macro-f1", answers, samples)
    assert high - low < 1 / 20 + 0.04
