import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn import metrics
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from engine.analysis import unknowns
from engine.analysis.evaluation import Evaluator
from engine.analysis.method import Method
from engine.analysis.reliability import reliability
from engine.analysis.scores import MemberScores, Scores
from engine.analysis.selective import RiskCoverage
from engine.api import analyse
from tests.helpers import long_tailed, row


def test_hand_worked_detection():
    found = unknowns.detection(np.array([0.9, 0.8, 0.7, 0.2]), np.array([0.6, 0.5]))
    assert (found.fpr95, found.auroc) == (1, 0.75)


@pytest.mark.parametrize("seed", range(6))
def test_detection_agrees_with_scikit_learn_ties_included(seed):
    rng = np.random.default_rng(seed)
    known = rng.normal(1, 1, 195 + seed).round(1)
    unknown = rng.normal(0, 1, 90).round(1)
    scores = np.r_[known, unknown]
    is_known = np.r_[np.ones(len(known)), np.zeros(90)]
    false_rate, true_rate, _ = metrics.roc_curve(is_known, scores, drop_intermediate=False)
    assert vars(unknowns.detection(known, unknown)) == pytest.approx(
        {
            "auroc": metrics.roc_auc_score(is_known, scores),
            "aupr": metrics.average_precision_score(1 - is_known, -scores),
            "fpr95": false_rate[np.argmax(true_rate >= 0.95)],
        }
    )


def test_scores_of_an_ensemble():
    logits = np.random.default_rng(0).normal(0, 2, (3, 40, 5))
    p = softmax(logits, axis=2)
    found = unknowns.familiarity(Scores(tuple(MemberScores(z) for z in logits)), 1.0)
    entropy = stats.entropy(p.mean(axis=0), axis=1)
    assert found["entropy"] == pytest.approx(-entropy, rel=1e-5)
    assert found["energy"] == pytest.approx(logsumexp(logits, axis=2).mean(axis=0))
    assert found["mutual-information"] == pytest.approx(
        stats.entropy(p, axis=2).mean(axis=0) - entropy
    )


def test_neighbour_similarity_agrees_with_scikit_learn():
    train, test = np.random.default_rng(0).normal(size=(2, 50, 8))
    distance = (
        NearestNeighbors(n_neighbors=1).fit(normalize(train)).kneighbors(normalize(test))[0][:, 0]
    )
    assert unknowns.neighbour_similarity(test, train) == pytest.approx(
        1 - distance**2 / 2, abs=1e-6
    )


@pytest.mark.parametrize(
    ("inference", "members"),
    [("ensemble", ["model0", "model1"]), ("mc-dropout", ["pass0", "pass1", "pass2"])],
)
def test_several_members_average_probabilities_at_each_tau(trained, inference, members):
    outputs = trained.outputs()
    evaluator, each = Evaluator(outputs), []
    for member in members:
        norms = np.linalg.norm(outputs.part(member, "joint", "weight").astype(float), axis=1)
        each.append(softmax(outputs.arrays[f"{member}/test/joint"] / norms**0.7, axis=1))
    assert not np.allclose(each[0], each[1])
    mean = np.mean(each, axis=0)
    plain = evaluator.predictions(Method(inference, "tau-norm", tau=0.7), "test")
    assert plain.confidence == pytest.approx(mean.max(axis=1))
    warm = evaluator.predictions(Method(inference, "tau-norm", "temperature", 0.7, 3.0), "test")
    assert warm.confidence == pytest.approx(softmax(np.log(mean) / 3, axis=1).max(axis=1))
    assert (warm.answers == mean.argmax(axis=1)).all()
    curve = evaluator.fitter.tau_curve(Method(inference, "tau-norm"), "test", 2, None)
    assert curve.right[70].sum() == (warm.answers == outputs.labels("test")).sum()


def test_hand_worked_risk_and_coverage():
    curve = RiskCoverage.of(
        np.array([0.9, 0.8, 0.8, 0.5]), np.array([True, True, False, True]), np.ones(4)
    )
    assert curve.coverage.tolist() == [0.25, 0.75, 1]
    assert curve.area == pytest.approx(0.5 / 3 + 0.25 / 4)


def test_the_threshold_is_chosen_on_validation_and_checked_on_test():
    arrays = long_tailed(samples=3000)
    selective = row(analyse(arrays).report(target_accuracy=0.95))["selective"]
    kept = {}
    for split in ("val", "test"):
        p = softmax(arrays[f"{split}_logits"].astype(float), axis=1)
        kept[split] = (p.argmax(axis=1) == arrays[f"{split}_labels"])[
            p.max(axis=1) >= selective["threshold"]
        ]
    assert kept["val"].mean() >= 0.95
    assert (selective["coverage"], selective["accuracy"]) == pytest.approx(
        (len(kept["test"]) / 3000, kept["test"].mean())
    )


def test_the_noise_floor_is_the_ece_of_a_calibrated_model():
    rng = np.random.default_rng(0)
    confidence = rng.beta(5, 1, 2000)
    draws = [reliability(confidence, rng.random(2000) < confidence) for _ in range(300)]
    assert draws[0].noise_floor == pytest.approx(np.mean([draw.ece for draw in draws]), rel=0.05)
    assert np.mean([draw.verdict == "calibrated within noise" for draw in draws]) > 0.95
    assert reliability(confidence, rng.random(2000) < confidence - 0.1).verdict == "over-confident"
    assert reliability(confidence - 0.1, rng.random(2000) < confidence).verdict == "under-confident"
