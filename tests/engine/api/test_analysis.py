import inspect
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

import ltui
from engine.analysis.predictor import Predictor
from engine.api import Analysis, InputError, analyse
from engine.api.changes import Changes
from tests.helpers import long_tailed, row, saved_run


def imbalanced(**options):
    """Validation and test as long-tailed as training."""
    arrays = long_tailed(samples=4000, **options)
    for split in ("val", "test"):
        kept = np.arange(4000) < 4000 * 0.7 ** arrays[f"{split}_labels"]
        arrays |= {key: values[kept] for key, values in arrays.items() if key.startswith(split)}
    return arrays


def python(script):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120, check=False
    )
    assert done.returncode == 0, done.stderr


ARRAYS = "logits=[[2.0, 0], [0, 1], [1, 0]] * 10, labels=[0, 1, 1] * 10"


@pytest.mark.parametrize("first", ["import engine", ""])
def test_import_ltui_works_beside_a_users_engine_and_needs_no_torch(first):
    Path("engine.py").write_text("MINE = True")
    python(f"""
{first}
import sys, ltui
assert "numpy" not in sys.modules
assert ltui.analyse({ARRAYS}).decide([[0, 9.0]]).answer == [1]
ltui.analyse({ARRAYS}).save("a")
assert ltui.open("a").report()["n"] == 30
assert "torch" not in sys.modules
import engine
assert engine.MINE
""")


def test_no_module_of_the_engine_imports_it_by_name():
    source = Path(inspect.getfile(Analysis)).parents[1]
    lines = (line.split() for file in source.rglob("*.py") for line in file.read_text().split("\n"))
    assert not [w for w in lines if w[:1] in (["from"], ["import"]) and w[1].startswith("engine")]


@pytest.mark.parametrize("first", ["import engine.api", "import ltui; ltui.analyse"])
def test_both_names_give_one_set_of_objects(first):
    python(f"""
{first}
import ltui
from engine.analysis.calibrators import CALIBRATORS, Calibration, Calibrator
from engine.api import InputError, analyse
assert (ltui.InputError, ltui.analyse) == (InputError, analyse)
try:
    ltui.analyse(labels=[0])
except InputError:
    CALIBRATORS["soft"] = Calibrator("Halves.", lambda *_: Calibration(temperature=2), True)
assert "soft" in [row["calibrator"] for row in ltui.analyse({ARRAYS}).report()["rows"]]
""")


def test_a_misspelt_option_is_an_error():
    arrays = long_tailed()
    for option in ({"target_accuracy": 0.9}, {"gaol": "accuracy"}, {"grups": (5, 50)}):
        with pytest.raises(InputError, match=next(iter(option))):
            analyse(arrays, **option)
    with pytest.raises(InputError, match="did you mean 'coverage'"):
        analyse(arrays).decide(arrays["test_logits"], covrage=0.9)


def test_every_parameter_of_the_public_calls_is_documented():
    calls = "report render results predict decide predictor export choose save".split()  # noqa: SIM905
    for call in (ltui.analyse, ltui.open, *(getattr(Analysis, name) for name in calls)):
        for name in inspect.signature(call).parameters.keys() - {"self"}:
            assert f"{name}:" in call.__doc__, (call, name)
    assert all(f"`{name}`" in Analysis.__doc__ for name in Changes.__annotations__)


@pytest.mark.parametrize("mix", ["split", "balanced", [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]])
def test_class_figures_agree_with_scikit_learn_under_any_mix(mix):
    arrays = imbalanced()
    z, labels = arrays["test_logits"].astype(float), arrays["test_labels"]
    shares = {"split": np.bincount(labels), "balanced": np.ones(10)}.get(str(mix), mix)
    weights = (shares / np.bincount(labels))[labels]
    found = analyse(arrays, mix=mix).report()["as_trained"]
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, z.argmax(1), sample_weight=weights, zero_division=np.nan
    )
    areas = metrics.average_precision_score(
        np.eye(10)[labels], softmax(z, axis=1), average=None, sample_weight=weights
    )
    expected = {"precision": precision, "per_class": recall, "f1": f1, "average_precision": areas}
    for key, values in expected.items():
        assert np.array(found[key], float) == pytest.approx(values, nan_ok=True)
    assert found["macro_f1"] == pytest.approx(f1.mean())
    assert found["accuracy"] == pytest.approx(np.average(z.argmax(1) == labels, weights=weights))
    assert found["answered"] == np.bincount(z.argmax(1), minlength=10).tolist()


def test_a_mix_can_name_its_classes_and_must_cover_them():
    arrays = long_tailed(3) | {"classes": ["a", "b", "c"]}
    named, listed = (analyse(arrays, mix=m).report() for m in ({"c": 1, "a": 9, "b": 3}, "9,3,1"))
    assert named["rows"] == listed["rows"]
    for mix, message in (
        ("9,3", "2 counts"),
        ("a=1,b=2,d=3", "no count for c"),
        ("1,0,2", "above 0"),
    ):
        with pytest.raises(InputError, match=message):
            analyse(arrays, mix=mix)


@pytest.mark.parametrize(
    ("counts", "tiers"),
    [
        ([6000, 1000, 150], ["many", "medium", "few"]),
        ([6000, 1000, 50], ["many", "many", "medium"]),
        ([500, 500, 400], ["many", "many", "many"]),
    ],
)
def test_tiers_are_derived_only_where_a_long_tail_falls_in_one(counts, tiers):
    assert analyse(long_tailed(3) | {"train_counts": counts}).report()["groups"] == tiers


def test_the_goal_given_later_retunes_as_if_it_had_been_given_first():
    arrays = imbalanced()
    analysis, taus = analyse(arrays), set()
    for goal in ("accuracy", "macro-f1", "balanced-accuracy"):
        later = analysis.report(goal=goal)
        first = analyse(arrays, goal=goal).report()
        assert (later["rows"], later["shipped"]) == (first["rows"], first["shipped"])
        taus.add(row(later, "logit-adjust")["params"]["tau"])
    assert len(taus) == 3


def test_no_calibrator_is_scored_on_what_it_was_fitted_on():
    on_validation = analyse(long_tailed()).report("val")
    assert row(on_validation, calibrator="isotonic")["ece"] > 0.01


def test_a_choice_is_kept_amended_and_forgotten():
    run = saved_run(imbalanced())
    ltui.open(run.path).choose(classifier="logit-adjust", tau=0.3, review=0.2)
    analysis = ltui.open(run.path).choose(coverage=0.8)
    shipped = ltui.open(run.path).results().shipped
    assert (shipped.classifier, shipped.params["tau"], shipped.origin) == (
        "logit-adjust",
        0.3,
        "choice",
    )
    assert [promise.target.kind for promise in shipped.promises] == ["review", "coverage"]
    assert analysis.amended(tau=0.5).shipment.method.classifier == "logit-adjust"
    assert not analysis.amended(classifier="joint").shipment.targets
    assert analysis.amended(goal="accuracy").shipment.origin == "pick"
    with pytest.raises(InputError, match="needs about"):
        analysis.choose(target_recall={"9": 0.99})
    assert run.choice() == analysis.choice
    assert analysis.forget().results().shipped.picked
    assert run.choice() is None


def test_a_choice_that_is_clearly_worse_is_called_so():
    arrays = imbalanced()
    analysis = analyse(arrays).choose(classifier="logit-adjust", tau=4)
    assert any("clearly worse" in sentence for sentence in analysis.report()["summary"])
    with pytest.warns(UserWarning, match="clearly worse"):
        analysis.predict(arrays["test_logits"])


def test_a_choice_that_cannot_be_read_blocks_export_but_no_report():
    run = saved_run(long_tailed())
    (run.path / "choice.json").write_text('{"goal": ')
    assert "choice.json" in ltui.open(run.path).report()["shipped"]["warnings"][0]
    with pytest.raises(InputError, match="kept again"):
        ltui.open(run.path).predictor()
    assert ltui.open(run.path).forget().predictor()


def test_the_shipped_row_is_what_decide_gives():
    arrays = imbalanced()
    analysis = analyse(arrays).choose(target_recall={"6": 0.8}, review=0.2, coverage=0.9)
    shipped, decided = analysis.results().shipped, analysis.decide(arrays["test_logits"])
    labels = arrays["test_labels"]
    recall, review, coverage = (promise.figures for promise in shipped.promises)
    assert shipped.macro_f1 == pytest.approx(
        metrics.f1_score(labels, decided.answer, average="macro")
    )
    assert recall["recall"].value == pytest.approx(np.mean(decided.answer[labels == 6] == 6))
    alarms = 1000 * np.mean((decided.answer == 6) & (labels != 6))
    assert recall["false_alarms_per_thousand"].value == pytest.approx(alarms)
    assert review["review"].value == pytest.approx(1 - decided.accepted.mean())
    assert coverage["coverage"].value == pytest.approx(
        decided.sets[np.arange(len(labels)), labels].mean()
    )
    assert coverage["set_size"].value == pytest.approx(decided.sets.sum(axis=1).mean())


@pytest.mark.parametrize("calibrator", ["prior", "platt"])
def test_a_predictor_survives_serialisation(calibrator):
    arrays = long_tailed(features=True, bias=True)
    predictor = analyse(arrays).predictor(
        calibrator=calibrator, target_recall={9: 0.8}, coverage=0.8
    )
    loaded, x = Predictor.from_json(predictor.to_json()), arrays["test_features"]
    assert loaded.probabilities(x) == pytest.approx(predictor.probabilities(x), abs=1e-5)
    assert (loaded.decide(x).sets == predictor.decide(x).sets).all()


@pytest.mark.parametrize("inputs", [np.zeros((4, 3)), np.full((4, 10), np.nan), ["a"]])
def test_inputs_that_do_not_fit_are_refused(inputs):
    with pytest.raises(InputError, match="logits"):
        analyse(long_tailed()).predict(inputs)
