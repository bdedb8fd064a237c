import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from engine.analysis import keys
from engine.analysis.carrying import matched_to_folds
from engine.analysis.classifiers import CLASSIFIERS, fit_classifiers
from engine.analysis.evaluation import Evaluator
from engine.analysis.heads import Head
from engine.analysis.keys import MODEL
from engine.analysis.method import Method, Scoring
from engine.analysis.outputs import Outputs, head_arrays
from engine.analysis.tau import GRID
from engine.api import Analysis
from tests.helpers import evaluator_of, long_tailed

SHARES = np.array([0.6, 0.25, 0.1, 0.05])
FOLDS = 3


def draw(size, rng):
    labels = rng.choice(len(SHARES), size, p=SHARES)
    return (2 * np.eye(12)[labels] + rng.normal(size=(size, 12))).astype(np.float32), labels


def joint(x, labels):
    model = LogisticRegression(fit_intercept=False).fit(x, labels)
    return {"weight": model.coef_.astype(np.float32)}


def cross_validated(x, labels, folds):
    arrays = head_arrays(MODEL, "joint", joint(x, labels))
    for fold in range(FOLDS):
        arrays |= head_arrays(MODEL, "joint", joint(x[folds != fold], labels[folds != fold]), fold)
    for split in ("train", "test"):
        arrays[keys.features(MODEL, split)] = x
        arrays[keys.samples(split, "labels")] = labels
        arrays[keys.samples(split, "folds")] = folds
    outputs = Outputs(list("abcd"), arrays, np.bincount(labels))
    for fitted in fit_classifiers(outputs, Scoring()):
        arrays = arrays | fitted
    return Outputs(list("abcd"), arrays, np.bincount(labels))


@pytest.fixture(scope="module")
def pool():
    rng = np.random.default_rng(0)
    x, labels = draw(300, rng)
    # Folds with unlike counts, so that taking another fold's would show.
    folds = np.where((labels == 1) & (rng.random(300) < 0.7), 0, rng.integers(FOLDS, size=300))
    return x, labels, folds


@pytest.fixture(scope="module")
def outputs(pool):
    return cross_validated(*pool)


def test_no_label_of_a_fold_reaches_its_scores(pool, outputs):
    x, labels, folds = pool
    relabelled = cross_validated(x, np.where(folds == 1, (labels + 1) % 4, labels), folds)
    assert outputs.cross_validated
    for name in CLASSIFIERS:
        before, after = (
            Evaluator(each)
            .repertoire.scores(Method(classifier=name), 0.7, "test")
            .block(slice(None))
            for each in (outputs, relabelled)
        )
        assert (before[folds == 1] == after[folds == 1]).all()
        assert not np.allclose(before[folds != 1], after[folds != 1])


@pytest.mark.parametrize("classifier", ["tau-norm", "logit-adjust"])
def test_each_fold_has_its_own_norms_and_counts_at_every_tau(pool, outputs, classifier):
    x, labels, folds = pool
    weights = [joint(x[folds != n], labels[folds != n])["weight"] for n in range(FOLDS)]
    logits = np.einsum("id,icd->ic", x, np.stack(weights)[folds]).astype(np.float64)
    norms = np.linalg.norm(weights, axis=2)[folds]
    counts = np.stack([np.bincount(labels[folds != n]) for n in range(FOLDS)])[folds]
    traced, direct = Evaluator(outputs), Evaluator(outputs)
    curve = traced.fitter.tau_curve(Method(classifier=classifier), "test", 8)
    for index, tau in list(enumerate(GRID))[::20]:
        scores = logits / norms**tau if classifier == "tau-norm" else logits - tau * np.log(counts)
        expected = scores.argmax(axis=1)
        for evaluator in (traced, direct):
            answers = evaluator.answers(Method(classifier=classifier, tau=tau), "test")
            assert (answers == expected).all()
        assert curve.right[index].sum() == (expected == labels).sum()


def test_the_shipped_head_has_seen_every_label_and_takes_the_pooled_fit(pool, outputs):
    x, labels, _ = pool
    analysis = Analysis.of_outputs(outputs, Scoring())
    chosen = analysis.amended(classifier="logit-adjust", calibrator="temperature")
    shipped = chosen.results().shipped
    assert shipped.cross_fitted
    logits = x @ joint(x, labels)["weight"].T - shipped.params["tau"] * np.log(np.bincount(labels))
    expected = softmax(logits / shipped.params["temperature"], axis=1)
    assert chosen.predict(x) == pytest.approx(expected, abs=1e-5)


def test_a_sample_of_the_split_keeps_its_folds(outputs):
    rows, method = np.flatnonzero(outputs.folds("test") != 2), Method(classifier="tau-norm", tau=2)
    some = Evaluator(outputs.sampled("test", rows)).answers(method, "test")
    assert (some == Evaluator(outputs).answers(method, "test")[rows]).all()


def test_on_fresh_samples_the_shipped_head_scores_on_its_folds_scale(outputs):
    head = outputs.head(MODEL, "lda")
    off_scale = Head(head.weight / 2, head.bias + np.arange(4))
    matched = matched_to_folds(
        outputs.with_arrays(head_arrays(MODEL, "lda", off_scale.parts)), MODEL, "lda"
    )
    fresh, _ = draw(5000, np.random.default_rng(1))
    folds = np.concatenate([fold.head(MODEL, "lda").scores(fresh) for fold in outputs.by_fold])
    assert matched.scores(fresh).std(axis=0) == pytest.approx(folds.std(axis=0), rel=0.1)
    assert matched.scores(fresh).mean(axis=0) == pytest.approx(folds.mean(axis=0), abs=0.2)


def test_a_class_that_a_fold_lacks_keeps_its_place_in_the_shipped_head(pool, outputs):
    x, labels, folds = pool
    gathered = {keys.samples("train", "folds"): np.where(labels == 3, 0, folds)}
    never = outputs.by_fold[0].part(MODEL, "ncm", "bias") - 5 * (np.arange(4) == 3)
    gathered[keys.part(MODEL, "ncm", "bias", 0)] = never
    answers = matched_to_folds(outputs.with_arrays(gathered), MODEL, "ncm").scores(x).argmax(axis=1)
    assert np.mean(answers[labels == 3] == 3) > 0.5


@pytest.mark.parametrize(("size", "tested"), [(30, 30), (1000, 800)])
def test_an_imported_validation_set_is_divided_only_if_it_is_large(size, tested):
    arrays = long_tailed(samples=size, features=True)
    evaluator = evaluator_of({key: arrays[key] for key in arrays if not key.startswith("test")})
    assert len(evaluator.outputs.labels("test")) == tested
    assert evaluator.cross_fitted(Method(classifier="tau-norm"), "test") == (size == tested)


def test_a_split_that_is_one_group_is_still_cross_fitted(outputs):
    alike = outputs.with_arrays({keys.samples("test", "groups"): np.zeros(300, int)})
    assert Evaluator(alike).cross_fitted(Method(calibrator="temperature"), "test")
