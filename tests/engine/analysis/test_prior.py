import numpy as np
import pytest

from benchmarks.promises import probability_errors
from benchmarks.worlds import World

TAIL = World(5)


@pytest.mark.parametrize(
    ("world", "size"),
    [
        (TAIL, 3000),
        (TAIL, [100] * 5),
        (World(5, "balanced"), list(4 * TAIL.train_counts)),
        (World(5, bias=0), 3000),
        (World(5, "balanced", given="logits alone"), 1500),
        (World(5, "balanced", bias=0, growth=0.2, given="weight"), 1500),
    ],
)
def test_confidence_is_precision_and_probabilities_add_up_to_counts(world, size):
    gap, total = probability_errors(world, size, 3, goal="balanced-accuracy")
    assert gap < 0.04
    assert total < 0.1


def test_favouring_a_rare_class_does_not_make_it_seem_common():
    world = World(2, imbalance=500, ease=0.3)
    analysis = world.validated(np.random.default_rng(0), 30_000, goal="balanced-accuracy")
    inputs, fresh = world.fresh
    answered = fresh.weights @ (analysis.decide(inputs).answer == 1)
    assert answered > 10 * world.shares[1]
    assert fresh.weights @ analysis.predict(inputs)[:, 1] == pytest.approx(world.shares[1], rel=0.3)


def test_a_mix_counts_even_where_validation_has_no_mistakes():
    world = World(2, "balanced", imbalance=9, sharpness=1, ease=6)
    analysis = world.validated(np.random.default_rng(0), [3, 3])
    as_in_training = np.log([[0.9, 0.1]])
    assert analysis.predict(as_in_training, calibrator="prior")[0] == pytest.approx([0.5, 0.5])
