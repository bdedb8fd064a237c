import numpy as np
import pytest

from engine.analysis import keys
from engine.errors import InputError
from engine.importing.arrays import from_arrays

from .forms import assert_gives, fair_model, read, saved

Y, P = fair_model(2)
ANSWERS = P.argmax(axis=1)
NAMES = np.array(["defect", "ok"])
LOGIT = np.log(P[:, 1] / P[:, 0])


@pytest.mark.parametrize(
    ("columns", "flags"),
    [
        ({"y_true": Y, "y_pred": ANSWERS, "y_prob": P[:, 1]}, {}),
        ({"y_true": Y, "y_pred": ANSWERS, "confidence": 100 * P[:, 0]}, {}),
        ({"y_true": Y, "y_pred": P[:, 1]}, {}),
        ({"y_true": 2 * Y - 1, "score": LOGIT}, {}),
        ({"y_true": Y + 1, "logit": LOGIT, "prob": P[:, 1]}, {}),
        ({"y_true": Y == 1, "probability": P[:, 1]}, {}),
        ({"label": Y, "prob_0": P[:, 0]}, {}),
        ({"label": Y, "prob_0": P[:, 0]}, {"score_columns": "prob_0"}),
        ({"label": Y, "prob_positive": P[:, 1]}, {}),
        ({"label": Y, "risk": P[:, 1]}, {"score_columns": "risk"}),
        ({"label": NAMES[Y], "p_defect": P[:, 0]}, {}),
        ({"label": NAMES[Y], "defect": P[:, 0]}, {}),
        ({"label": NAMES[Y], "pred": NAMES[ANSWERS], "score": -LOGIT}, {}),
        ({"label": NAMES[Y], "score": P[:, 0]}, {"score_class": "defect"}),
    ],
    ids=",".join,
)
def test_a_single_score_goes_to_its_class(columns, flags):
    assert_gives(read(saved(columns), **flags), Y, P)


def test_a_confidence_between_two_classes_is_no_class_score():
    arrays = read(saved({"label": Y, "pred": ANSWERS, "prob": P.max(1)})).outputs.arrays
    assert arrays[keys.samples("test", "confidences")] == pytest.approx(P.max(1))


def test_a_score_of_the_other_class_is_refused_even_if_it_never_wins():
    with pytest.raises(InputError, match="--score-class"):
        read(saved({"label": NAMES[Y], "score": 0.1 * P[:, 0]}))


@pytest.mark.parametrize(
    ("score", "message"), [(P.max(1), "needs the predictions"), (7 * P[:, 1], "--scores logits")]
)
def test_a_score_that_always_answers_one_class_is_not_guessed_at(score, message):
    with pytest.raises(InputError, match=message):
        read(saved({"label": Y, "score": score}))


def test_predictions_at_another_threshold_are_noted():
    imported = read(saved({"label": Y, "pred": 1 * (P[:, 1] > 0.2), "prob": P[:, 1]}))
    assert_gives(imported, Y, P)
    assert "another threshold" in imported.notes[1]


def test_a_head_with_one_output_is_a_sigmoid():
    given = {"features": np.c_[LOGIT - 1, Y], "coef": [[1.0, 0.0]], "intercept": [1.0], "y": Y}
    assert_gives(from_arrays(given), Y, P)
