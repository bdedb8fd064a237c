from functools import partial

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize

from engine.analysis import heads
from engine.analysis.method import Method, Scoring
from engine.analysis.tau import GRID, best_tau
from engine.api import analyse
from tests.helpers import evaluator_of, long_tailed, plain_ece, plain_scores, row


def awkward(seed):
    """Small whole numbers, so that ties, zeros and all-negative rows are common."""
    rng = np.random.default_rng(seed)
    weight = rng.choice([0, 0.5, 1, 2, 3], (7, 1))
    arrays = {"weight": weight, "train_counts": rng.choice([1, 10, 100], 7)}
    for split in ("val", "test"):
        arrays[f"{split}_logits"] = (
            rng.integers(-4, 3, (150, 7)) - 3 * rng.integers(2, size=(150, 1))
        ).astype(np.float32)
        arrays[f"{split}_labels"] = np.arange(150) % 7
    return arrays


@pytest.mark.parametrize("classifier", ["tau-norm", "logit-adjust"])
@pytest.mark.parametrize("seed", range(4))
def test_predictions_on_the_whole_grid_equal_brute_force(classifier, seed):
    arrays = long_tailed(30, 300, seed=seed, bias=seed % 2)
    arrays["val_logits"][::3] -= 40
    evaluator = evaluator_of(arrays)
    family = Method(classifier=classifier)
    curve = evaluator.fitter.tau_curve(family, "val", 8, None)
    labels = arrays["val_labels"]
    for index, tau in enumerate(GRID):
        expected = plain_scores(arrays, "val", classifier, tau).argmax(axis=1)
        assert (evaluator.answers(Method(classifier=classifier, tau=tau), "val") == expected).all()
        assert (
            curve.right[index].tolist()
            == np.bincount(labels[expected == labels], minlength=30).tolist()
        )


@pytest.mark.parametrize("classifier", ["tau-norm", "logit-adjust"])
@pytest.mark.parametrize("seed", range(5))
def test_ties_and_zeros_are_settled_as_by_a_direct_pass(classifier, seed):
    traced = evaluator_of(awkward(seed))
    direct = evaluator_of(awkward(seed))
    traced.fitter.best_tau(Method(classifier=classifier))
    for tau in GRID[::5]:
        method = Method(classifier=classifier, tau=tau)
        assert (traced.answers(method, "val") == direct.answers(method, "val")).all()


def test_large_float32_scores_give_the_float64_figures():
    arrays = long_tailed(300, 3000, bias=True)
    # Two classes that float32 cannot tell apart once they are scaled.
    norms = np.linalg.norm(arrays["weight"].astype(np.float64), axis=1) ** 1.3
    arrays["val_logits"][:1000, :2] = np.linspace(50, 60, 1000)[:, None] * norms[:2]
    scores = plain_scores(arrays, "val", "tau-norm", 1.3)
    method = Method(classifier="tau-norm", tau=1.3)
    evaluator = evaluator_of(arrays)
    assert (evaluator.answers(method, "val") == scores.argmax(axis=1)).all()
    assert (evaluator.predictions(method, "val").answers == scores.argmax(axis=1)).all()
    assert evaluator.outcome(method, "val").reliability().ece == pytest.approx(
        plain_ece(scores, arrays["val_labels"]), abs=1e-6
    )


@pytest.mark.parametrize("classifier", ["tau-norm", "logit-adjust"])
@pytest.mark.parametrize(
    ("goal", "metric"),
    [
        ("balanced-accuracy", balanced_accuracy_score),
        ("accuracy", accuracy_score),
        ("macro-f1", partial(f1_score, average="macro")),
    ],
)
def test_best_tau_is_the_first_maximum_on_validation(classifier, goal, metric):
    arrays = long_tailed()
    kept = np.arange(600) < 600 - 55 * arrays["val_labels"]
    arrays |= {key: arrays[key][kept] for key in ("val_logits", "val_labels")}
    curve = [
        metric(arrays["val_labels"], plain_scores(arrays, "val", classifier, tau).argmax(1))
        for tau in GRID[:201]
    ]
    assert evaluator_of(arrays, Scoring(goal)).fitter.best_tau(Method(classifier=classifier)) == (
        GRID[np.round(curve, 12).argmax()],
        2,
    )


@pytest.mark.parametrize(("peak", "expected"), [(0.7, (0.7, 2)), (3.6, (3.6, 4)), (20, (8, 8))])
def test_the_range_widens_while_the_optimum_is_at_its_edge(peak, expected):
    assert best_tau(lambda limit: -np.abs(GRID[: 100 * limit + 1] - peak)) == expected


def test_a_flat_curve_keeps_the_narrow_range():
    assert best_tau(lambda limit: np.ones(100 * limit + 1)) == (0, 2)


def test_thin_validation_uses_the_papers_tau():
    results = analyse(long_tailed(samples=12)).report()
    assert row(results, "tau-norm")["params"]["tau"] == 1
    assert any("too thin" in note for note in results["notes"])


def test_a_zero_weight_row_gives_no_nan():
    arrays = long_tailed()
    arrays["weight"][3] = arrays["val_logits"][:, 3] = arrays["test_logits"][:, 3] = 0
    for tau in (0, 1, 8):
        assert np.isfinite(row(analyse(arrays).report(tau=tau), "tau-norm")["nll"])


def test_an_empty_group_is_not_applicable():
    joint = row(analyse(long_tailed(3) | {"train_counts": [101, 100, 20]}).report())
    assert joint["few"] is None
    assert joint["many"] == joint["per_class"][0]
    assert joint["medium"] == pytest.approx(np.mean(joint["per_class"][1:]))


@pytest.fixture
def problem():
    arrays = long_tailed(features=True)
    return heads.Problem(arrays["train_features"] + 5, arrays["train_labels"], 10), arrays[
        "test_features"
    ] + 5


def test_ncm_is_scikit_learns_nearest_centroid_of_directions(problem):
    problem, test = problem
    centre = problem.features.mean(axis=0)
    centroids = (
        NearestCentroid().fit(normalize(problem.features - centre), problem.labels).centroids_
    )
    distances = ((normalize(test - centre)[:, None] - centroids) ** 2).sum(axis=2)
    assert heads.nearest_class_mean(problem).scores(test) == pytest.approx(-distances, abs=1e-5)


def test_crt_reaches_scikit_learns_balanced_logistic_regression(problem):
    problem, test = problem
    balanced = problem.features[next(problem.balanced_batches(1))]
    spread = ((balanced - balanced.mean(axis=0)) ** 2).sum(axis=1).mean()
    inverse_strength = 10 / (0.03 * spread * len(problem.labels))
    peer = LogisticRegression(
        C=inverse_strength, class_weight="balanced", solver="newton-cholesky"
    ).fit(problem.features.astype(float), problem.labels)
    difference = softmax(heads.retrain(problem).scores(test), axis=1) - peer.predict_proba(test)
    assert np.abs(difference).mean() < 0.003


def test_lws_undoes_a_scaling_of_the_weights():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(3), [3000, 1000, 500])
    distortion = np.array([1.6, 1, 0.6])
    features = 2 * np.eye(3)[labels] + rng.normal(size=(len(labels), 3))
    scales = heads.learn_scales(
        heads.Problem(features, labels, 3, joint=heads.Head(np.diag(2 * distortion)))
    )
    assert scales * distortion == pytest.approx(1, abs=0.1)


def test_every_correction_helps_a_head_biased_model():
    results = analyse(long_tailed(features=True)).report()
    plain = [r for r in results["rows"] if r["calibrator"] == "none"]
    assert [r["classifier"] for r in plain] == [
        "joint",
        "crt",
        "ncm",
        "lda",
        "tau-norm",
        "lws",
        "logit-adjust",
    ]
    assert all(r["few"] > plain[0]["few"] for r in plain[1:])
    assert all(
        row(results, r["classifier"], "temperature")["per_class"] == r["per_class"] for r in plain
    )


def test_classes_that_training_lacks_get_no_help_and_do_not_thin_validation():
    arrays = long_tailed(4)
    plain = evaluator_of(arrays)
    for split in ("val", "test"):
        z = arrays[f"{split}_logits"]
        arrays[f"{split}_logits"] = np.c_[z, np.tile(z.min(axis=1, keepdims=True) - 0.1, 20)]
    del arrays["weight"]
    wide = evaluator_of(arrays | {"train_counts": np.r_[arrays["train_counts"], [0] * 20]})
    method = Method(classifier="logit-adjust")
    assert not wide.outputs.thin
    assert (wide.answers(method, "test") == plain.answers(method, "test")).all()


@pytest.mark.parametrize("classifier", ["tau-norm", "logit-adjust"])
def test_tau_zero_is_the_model_as_trained_whatever_its_bias(classifier):
    arrays = long_tailed(bias=True)
    for split in ("val", "test"):
        arrays[f"{split}_logits"] += 9 * arrays["bias"]
    arrays["bias"] *= 10
    evaluator = evaluator_of(arrays)
    found = evaluator.predictions(Method(classifier=classifier, tau=0.0), "test")
    expected = softmax(arrays["test_logits"].astype(float), axis=1)
    assert (found.answers == expected.argmax(axis=1)).all()
    assert found.confidence == pytest.approx(expected.max(axis=1))
