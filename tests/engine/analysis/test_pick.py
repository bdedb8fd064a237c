import numpy as np
import pytest

import ltui
from benchmarks.promises import biased_by, pick_gains
from benchmarks.worlds import World
from engine.analysis import keys
from engine.analysis.evaluation import Evaluator
from engine.analysis.method import AS_TRAINED
from engine.analysis.outputs import Outputs
from engine.analysis.pick import pick


@pytest.mark.parametrize(
    ("world", "goal", "size"),
    [
        (World(20, bias=0.6, imbalance=20, given="weight"), "macro-f1", 100),
        (World(5, given="weight"), "accuracy", 60),
        (World(3, "balanced", bias=0, given="weight"), "balanced-accuracy", 90),
    ],
)
def test_a_model_that_is_right_is_seldom_harmed(world, goal, size):
    assert np.mean(pick_gains(world, goal, size, 40) < -0.01) <= 0.05


@pytest.mark.parametrize("classes", [3, 10])
def test_most_of_a_real_gain_is_taken(classes):
    world = biased_by(0.06, World(classes, "balanced"), "balanced-accuracy")
    assert np.mean(pick_gains(world, "balanced-accuracy", [30] * classes, 30) > 0.03) >= 0.9


def test_thin_validation_ships_the_model_as_trained_or_the_papers_tau():
    analysis = World(3).validated(np.random.default_rng(0), 5)
    assert analysis.pick == AS_TRAINED
    shipped = analysis.report(goal="balanced-accuracy")["shipped"]
    assert (shipped["classifier"], shipped["params"]["tau"]) == ("logit-adjust", 1)


def test_an_ensemble_is_picked_over_its_member():
    rng, world = np.random.default_rng(0), World(10, "balanced", bias=0)
    for _ in range(5):
        labels = world.each(20)
        logits = world.inputs(rng, labels) + rng.normal(scale=1.5, size=(3, len(labels), 10))
        arrays = {keys.scores(keys.model(index), "val"): z for index, z in enumerate(logits)}
        outputs = Outputs(list("abcdefghij"), arrays | {keys.samples("val", "labels"): labels})
        assert pick(Evaluator(outputs)).inference == "ensemble"


def test_a_new_head_is_picked_where_no_tau_can_help():
    world = World(5, "balanced", bias=0, flaw=4, given="features")
    assert pick_gains(world, "macro-f1", [30] * 5, 2).min() > 0.05


def test_scores_that_say_nothing_still_give_a_pick():
    labels = np.arange(40) % 2
    analysis = ltui.analyse(val_logits=np.zeros((40, 2)), val_labels=labels, train_counts=[9, 1])
    assert analysis.pick.uncorrected
