import math

import numpy as np
import pytest
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logit, softmax
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from torchmetrics.functional.classification import multiclass_calibration_error

from engine.analysis.method import Method
from engine.analysis.reliability import reliability
from engine.analysis.scores import Scores
from engine.analysis.temperature import fit_temperature
from engine.api import analyse
from tests.helpers import evaluator_of, long_tailed, plain_ece, row


def twice(logits, labels):
    return analyse(
        val_logits=logits, val_labels=labels, test_logits=logits, test_labels=labels
    ).report()


def test_temperature_of_a_hand_worked_case():
    fitted = row(twice([[1, 0]] * 4, [0, 0, 0, 1]), calibrator="temperature")
    assert fitted["params"]["temperature"] == pytest.approx(1 / math.log(3), rel=1e-7)
    assert fitted["ece"] == pytest.approx(0, abs=1e-7)


def test_temperature_stays_positive_when_the_model_is_worse_than_chance():
    results = twice([[1, 0]] * 4, [1, 1, 1, 0])
    fitted = row(results, calibrator="temperature")
    assert fitted["params"]["temperature"] > 0
    assert fitted["accuracy"] == 0.25
    assert any("hit its bound" in note for note in results["notes"])


def test_temperature_stays_one_without_mistakes():
    results = twice([[1, 0], [0, 2]], [0, 1])
    assert row(results, calibrator="temperature")["params"]["temperature"] == 1
    assert any("no mistakes" in note for note in results["notes"])


@pytest.mark.parametrize(("samples", "classes"), [(300, 2), (2000, 50), (30_000, 100)])
@pytest.mark.parametrize("scale", [1e-4, 1, 1e4])
def test_temperature_is_the_nll_minimum(samples, classes, scale):
    rng = np.random.default_rng(classes)
    labels = rng.integers(classes, size=samples)
    z = rng.normal(size=(samples, classes))
    z[np.arange(samples), labels] += 2.5
    z = (z * scale).astype(np.float32)
    found, note = fit_temperature(Scores.of(z), labels, np.full(samples, 1 / samples))

    def nll(log_t):
        return -log_softmax(z / np.exp(log_t, dtype=np.float64), axis=1)[
            np.arange(samples), labels
        ].mean()

    best = minimize_scalar(nll, bounds=np.log([found / 1.1, found * 1.1]), options={"xatol": 1e-6})
    assert note is None
    assert found == pytest.approx(np.exp(best.x), rel=1e-4)


def test_full_confidence_has_no_bin_of_its_own():
    assert reliability(np.array([0.95, 1.0]), np.array([True, False]), 10).ece == pytest.approx(
        0.475
    )


def test_two_classes_are_no_special_case():
    assert row(analyse(probs=[[0.25, 0.75]] * 4, labels=[1, 1, 1, 0]).report())[
        "ece"
    ] == pytest.approx(0)


def test_a_class_missing_from_the_split_is_left_out():
    joint = row(analyse(probs=[[0.9, 0.1], [0.8, 0.2]], labels=[0, 0]).report())
    assert joint["ece"] == pytest.approx(0.15)
    assert (joint["per_class"], joint["balanced_accuracy"]) == ([1, None], 1)
    assert joint["reliability"]["count"][11] == 1, "0.8 is the upper edge of the twelfth bin"


def test_logits_between_zero_and_one_are_still_logits():
    joint = row(analyse(logits=[[0.9, 0.1]], labels=[0]).report())
    assert joint["ece"] == pytest.approx(1 - 1 / (1 + math.exp(-0.8)))


def test_many_half_precision_scores_in_one_bin():
    logits = np.tile(np.float16([2, 0]), (100_000, 1))
    labels = np.arange(100_000) % 4 == 0
    diagram = (
        evaluator_of({"logits": logits, "labels": labels}).outcome(Method(), "test").reliability()
    )
    assert diagram.ece == pytest.approx(1 / (1 + math.exp(-2)) - 0.75, abs=1e-10)


def test_extreme_scores_stay_finite():
    huge = analyse(logits=[[1e4, -1e4], [1e4, -1e4]], labels=[0, 1])
    assert row(huge.report())["nll"] == 1e4
    zero = analyse(probs=[[1.0, 0.0], [1.0, 0.0]], labels=[0, 1])
    assert row(zero.report())["nll"] == pytest.approx(-math.log(1e-12) / 2)
    assert "NaN" not in huge.render("json") + zero.render("json")


@pytest.mark.parametrize(("classes", "samples"), [(3, 400), (20, 2000), (200, 4000)])
def test_metrics_agree_with_other_libraries(classes, samples):
    arrays = long_tailed(classes, samples)
    z = arrays["test_logits"].astype(np.float64)
    labels = arrays["test_labels"]
    p = softmax(z, axis=1)
    joint = row(analyse(logits=arrays["test_logits"], labels=labels).report())
    tensors = torch.tensor(p), torch.tensor(labels)
    assert joint["accuracy"] == metrics.accuracy_score(labels, p.argmax(1))
    assert joint["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(labels, p.argmax(1))
    )
    assert joint["nll"] == pytest.approx(metrics.log_loss(labels, p), rel=1e-6)
    assert joint["brier"] == pytest.approx(
        metrics.brier_score_loss(labels, p, scale_by_half=False), rel=1e-6
    )
    assert joint["ece"] == pytest.approx(plain_ece(z, labels), abs=1e-6)
    for key, norm in (("ece", "l1"), ("mce", "max")):
        assert joint[key] == pytest.approx(
            multiclass_calibration_error(*tensors, classes, 15, norm).item(), abs=1e-5
        )
    bins = np.clip(np.ceil(p * 15).astype(int) - 1, 0, 14)
    gaps = [
        np.abs(np.bincount(bins[:, c], p[:, c] - (labels == c))).sum() / samples
        for c in range(classes)
    ]
    assert joint["classwise_ece"] == pytest.approx(np.mean(gaps), rel=1e-4)


@pytest.mark.parametrize(
    ("lag", "verdict"), [(0, "too few samples to tell"), (0.17, "over-confident")]
)
def test_a_hundred_samples_show_a_large_gap_and_nothing_else(lag, verdict):
    confidence = np.linspace(0.2, 0.95, 100)
    right = np.diff(np.floor(np.cumsum(confidence - lag)), prepend=0) > 0
    assert reliability(confidence, right).verdict == verdict


def test_equal_mass_bins():
    confidence = np.array([0.1, 0.2, 0.3, 0.8, 0.9, 1.0])
    right = np.array([0, 0, 1, 1, 0, 1], bool)
    diagram = reliability(confidence, right, 3, "mass")
    assert diagram.count.tolist() == [2, 2, 2]
    assert diagram.ece == pytest.approx((0.15 + 0.45 + 0.45) / 3)


def test_balanced_mix_equals_repeating_the_rare_class():
    arrays = long_tailed(2, 200)
    z, labels = arrays["val_logits"] / 3, arrays["val_labels"]
    rare = np.flatnonzero(labels == 1)[:25]
    common = np.flatnonzero(labels == 0)
    results = []
    for rows, mix in (
        (np.r_[common, rare], "balanced"),
        (np.r_[common, np.tile(rare, 4)], "split"),
    ):
        given = {
            f"{split}_{kind}": a[rows]
            for split in ("val", "test")
            for kind, a in (("logits", z), ("labels", labels))
        }
        results.append(row(analyse(given, mix=mix).report(), calibrator="temperature"))
    for key in ("params", "ece", "nll", "brier"):
        assert results[0][key] == pytest.approx(results[1][key], rel=1e-5)


def test_isotonic_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.2, 1, (2, 500)).round(2)
    right = rng.random((2, 500)) < confidence**2
    arrays = {}
    for split, c, r in zip(("val", "test"), confidence, right, strict=True):
        arrays |= {
            f"{split}_confidences": c,
            f"{split}_labels": np.ones(500, int),
            f"{split}_predictions": r.astype(int),
        }
    expected = (
        IsotonicRegression(out_of_bounds="clip").fit(confidence[0], right[0]).predict(confidence[1])
    )
    found = evaluator_of(arrays).predictions(Method(calibrator="isotonic"), "test").confidence
    assert found == pytest.approx(expected)


def test_platt_agrees_with_a_logistic_regression_and_mends_what_a_temperature_cannot():
    rng, arrays = np.random.default_rng(0), {}
    for split in ("val", "test"):
        z = rng.normal(0, 3, (20_000, 20))
        # Where the top class is wrong, the second is nearly always right.
        ranked = np.argsort(-z)
        right = rng.random(len(z)) < 0.7 * softmax(z, axis=1).max(axis=1)
        arrays |= {f"{split}_logits": z, f"{split}_labels": np.where(right, *ranked[:, :2].T)}
    evaluator = evaluator_of(arrays)
    cooled, platt = Method(calibrator="temperature"), Method(calibrator="platt")
    val, test = (
        logit(evaluator.predictions(cooled, s).confidence)[:, None] for s in ("val", "test")
    )
    peer = LogisticRegression(C=np.inf).fit(val, evaluator.outcome(cooled, "val").right)
    found = evaluator.predictions(platt, "test")
    assert found.confidence == pytest.approx(peer.predict_proba(test)[:, 1], abs=0.005)
    assert (found.answers == z.argmax(axis=1)).all()
    assert (
        evaluator.outcome(platt, "test").reliability().ece
        < evaluator.outcome(cooled, "test").reliability().ece / 3
    )


def test_vector_scaling_removes_a_class_bias_and_spares_thin_classes():
    rng = np.random.default_rng(0)
    arrays = {}
    for split in ("val", "test"):
        true = rng.normal(0, 2, (6000, 4)) - [0, 0, 0, 9]
        labels = (true + rng.gumbel(size=true.shape)).argmax(axis=1)
        arrays |= {f"{split}_logits": 2 * (true + [1.5, 0, 0, 0]), f"{split}_labels": labels}  # noqa: RUF005
    evaluator = evaluator_of(arrays)
    nll = {
        name: evaluator.predictions(Method(calibrator=name), "test").nll.mean()
        for name in ("temperature", "vector")
    }
    assert nll["vector"] == pytest.approx(
        metrics.log_loss(labels, softmax(true, axis=1), labels=range(4)), abs=0.005
    )
    assert nll["vector"] < nll["temperature"] - 0.05
    assert evaluator.fitter.fit(Method(calibrator="vector")).calibration.columns.scale[
        3
    ] == pytest.approx(1, abs=0.15)


def test_a_single_split_is_cross_fitted():
    """Isotonic regression scores an ECE of exactly 0 on the samples that it was fitted on."""
    arrays = long_tailed()
    results = analyse(logits=arrays["test_logits"], labels=arrays["test_labels"]).report()
    assert results["n"] == 600
    assert row(results, calibrator="isotonic")["ece"] > 0.01
    assert [r["cross_fitted"] for r in results["rows"]] == [False, True, True, True, True, True]


def test_test_labels_change_no_fitted_parameter():
    arrays = long_tailed(features=True)
    shuffled = arrays | {"test_labels": np.random.default_rng(0).permutation(arrays["test_labels"])}
    fits = [
        [
            (r["params"], r["picked"], r["selective"]["threshold"])
            for r in analyse(a).report()["rows"]
        ]
        for a in (arrays, shuffled)
    ]
    assert fits[0] == fits[1]


@pytest.mark.parametrize(
    "bad", [{"bins": 0}, {"binning": "quantile"}, {"mix": "even"}, {"goal": "f1"}]
)
def test_bad_scoring_is_refused(bad):
    with pytest.raises(ValueError, match=r"bins|choose from"):
        analyse(long_tailed(), **bad)


def test_a_single_split_whose_only_mistake_is_in_one_half():
    results = analyse(logits=[[1.0, 0]] * 8, labels=[0] * 7 + [1]).report()
    assert {r["accuracy"] for r in results["rows"]} == {7 / 8}
