import numpy as np
import pytest

import ltui
from benchmarks.promises import promise_draws
from benchmarks.worlds import World


@pytest.mark.parametrize("size", [1200, [150] * 4])
def test_promises_hold_together_and_not_by_far(size):
    targets = {"target_recall": {3: 0.8}, "coverage": 0.9}
    asked = [targets | {"review": 0.2}, targets | {"target_precision": {0: 0.9}}]
    asked.append({"target_accuracy": 0.9})
    for refused, found in promise_draws(World(4, imbalance=10), size, asked, 20):
        assert refused <= 0.1
        for missed, slack in found.values():
            # A true rate of a tenth gives up to 4 misses in 20. The benchmark has more draws.
            assert missed <= 0.2
            assert slack < 0.1


def test_a_share_to_review_holds_for_the_fit_that_ships():
    # Half fits are less sure than the whole one here, or more: their threshold alone would miss.
    world = World(20, "balanced", flaw=1.5)
    [(_, found)] = promise_draws(world, 600, [{"review": 0.2}], 30, goal="accuracy")
    assert found["review"][0] <= 0.1


def test_sets_cover_classes_that_validation_lacks():
    [(refused, found)] = promise_draws(World(5, imbalance=200), 150, [{"coverage": 0.9}], 40)
    assert refused == 0
    assert found["class-mean coverage"][0] <= 0.1


@pytest.fixture
def one_bear():
    rng, world = np.random.default_rng(0), World(4, ease=1.5)
    labels = world.each([200, 200, 200, 1])
    analysis = ltui.analyse(
        val_logits=world.inputs(rng, labels), val_labels=labels, classes=[*"abc", "bear"]
    )
    return analysis, world.inputs(rng, labels)


def test_a_refusal_names_the_number_needed(one_bear):
    analysis, inputs = one_bear
    with pytest.raises(ltui.InputError, match=r"has 1 bear; a recall of 0\.9 needs about 22$"):
        analysis.decide(inputs, target_recall={"bear": 0.9})


def test_a_class_of_one_sample_joins_every_set_and_widens_none(one_bear):
    analysis, inputs = one_bear
    sets = analysis.decide(inputs, coverage=0.9).sets
    assert sets[:, 3].all()
    assert sets[:, :3].sum(axis=1).mean() < 1.1
