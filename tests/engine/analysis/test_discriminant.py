import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from engine.analysis.discriminant import linear_discriminant
from engine.analysis.heads import Problem


def gaussians(counts, width, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = rng.normal(size=(len(labels), width)) @ rng.normal(size=(width, width)) / width**0.5
    return (5 + rng.normal(size=(len(counts), width))[labels] + noise).astype(np.float32), labels


@pytest.mark.parametrize("width", [6, 90])
def test_it_is_bayes_rule_under_the_shrunken_gaussians(width):
    counts = np.array([40, 9, 2, 1])
    x, labels = gaussians(counts, width)
    own = [x[labels == label].astype(np.float64) for label in range(4)]
    scatter = sum((rows - rows.mean(0)).T @ (rows - rows.mean(0)) for rows in own)
    freedom = len(x) - 4
    covariance = (scatter + np.trace(scatter) / freedom * np.eye(width)) / (freedom + width)
    means = [np.vstack([rows, x.mean(0)]).mean(0) for rows in own]
    between = (x[::2] + x[::-2]) / 2
    densities = np.stack([multivariate_normal(m, covariance).logpdf(between) for m in means], 1)
    scores = linear_discriminant(Problem(x, labels, 4)).scores(between)
    assert softmax(scores, 1) == pytest.approx(softmax(densities, 1), abs=1e-3)


def test_on_ample_data_it_agrees_with_scikit_learn():
    x, labels = gaussians([30_000, 6000, 2000], 4)
    theirs = LinearDiscriminantAnalysis(priors=np.full(3, 1 / 3)).fit(x, labels).predict(x)
    ours = linear_discriminant(Problem(x, labels, 3)).scores(x).argmax(axis=1)
    assert np.mean(ours == theirs) > 0.995


def test_a_class_without_samples_is_never_the_answer():
    x, labels = gaussians([20, 0, 20, 0], 8)
    head = linear_discriminant(Problem(x, labels, 4))
    scores = head.scores(np.random.default_rng(0).normal(5, 9, (500, 8)))
    assert np.isfinite(scores).all()
    assert set(scores.argmax(axis=1)) == {0, 2}


def test_one_sample_a_class_and_constant_features_give_finite_scores():
    x, labels = gaussians([1, 1, 1], 8)
    assert linear_discriminant(Problem(x, labels, 3)).scores(x).argmax(1).tolist() == [0, 1, 2]
    assert np.isfinite(linear_discriminant(Problem(0 * x, labels, 3)).scores(x)).all()
