import numpy as np
import pytest

from engine.analysis import keys
from engine.errors import InputError
from engine.importing.arrays import from_arrays

from .forms import ANSWERS, IDS, ROCKS, P, Y, assert_gives, fair_model, read, saved

PLAIN = {"logits": np.log(P), "labels": Y}


@pytest.mark.parametrize(
    "arrays",
    [
        {"logits": P, "labels": Y},
        {"predictions": P, "ground_truth": Y},
        {"y_test_pred": P, "y_test": np.eye(3)[Y]},
        {"pred_probs": 100 * P, "true_labels": Y + 1, "pred_labels": ANSWERS},
        {"test_log_probs": np.log(P), "test_targets": Y[:, None]},
        {"all_outputs": np.log(P) + 5, "all_labels": ROCKS[Y].astype(object)},
        {"features": np.log(P) - [1, 2, 3], "weight": np.eye(3), "intercept": [1, 2, 3], "y": Y},
        PLAIN | {"ids": IDS, "test_loss": P[:, 0], "images": np.zeros((len(Y), 2, 2))},
    ],
    ids=",".join,
)
def test_every_naming_gives_the_same_outputs(arrays):
    imported = from_arrays(arrays)
    assert_gives(imported)
    assert imported.notes[0].startswith("Read labels: ")


def test_plain_names_need_no_note():
    assert from_arrays(PLAIN).notes == []


@pytest.mark.parametrize("logits", [P / 2, np.eye(3)[ANSWERS]])
def test_logits_may_happen_to_lie_between_0_and_1(logits):
    outputs = from_arrays({"logits": logits, "labels": Y}).outputs
    assert (outputs.arrays[keys.scores(keys.MODEL, "test")] == logits).all()


def test_the_flag_overrides_both_name_and_data():
    outputs = from_arrays({"probs": P, "labels": Y}, scores="logits").outputs
    assert (outputs.arrays[keys.scores(keys.MODEL, "test")] == P).all()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("b", np.ones(3)),
        ("sample_weight", np.ones(len(Y))),
        ("noisy_labels", Y),
        ("temperature", [1.5]),
        ("target_acuracy", 0.9),
        ("epoch", 3),
    ],
)
def test_an_array_that_could_matter_is_not_passed_over(name, values):
    with pytest.raises(InputError, match=f"'{name}'.*--ignore {name}"):
        from_arrays(PLAIN | {name: values})
    assert_gives(read(saved(PLAIN | {name: values}, "a.npz"), ignore=name))


def test_flags_name_arrays_too():
    path = saved({"z": np.log(P), "logits": P[::-1], "expert": Y, "labels": Y[::-1]}, "a.npz")
    assert_gives(read(path, score_columns="z", label_column="expert"))
    with pytest.raises(InputError, match="no array is named 'other'"):
        read(path, label_column="other")


def test_splits_must_hold_the_same_kind_of_scores():
    with pytest.raises(InputError, match="save both alike"):
        from_arrays(PLAIN | {"val_logits": P, "val_labels": Y})


@pytest.mark.parametrize(
    ("labels", "note"), [(ANSWERS, "Every answer is right"), (Y[::-1], "no better than chance")]
)
def test_a_perfect_or_a_chance_result_is_noted(labels, note):
    assert note in from_arrays(PLAIN | {"labels": labels}).notes[0]


def test_mixed_up_classes_are_noted_or_refused_if_labels_may_count_from_1():
    assert "mixed up" in from_arrays(PLAIN | {"labels": (Y + 1) % 3}).notes[0]
    with pytest.raises(InputError, match="mixed up"):
        from_arrays({"logits": np.log(P)[Y < 2], "labels": Y[Y < 2] + 1})


@pytest.mark.parametrize("classes", [2, 3, 30])
def test_a_model_that_knows_nothing_is_not_refused(classes):
    for seed in range(40):
        labels, probabilities = fair_model(classes, 10 + 10 * seed, seed)
        imported = from_arrays({"probs": probabilities, "labels": np.sort(labels) // 2})
        assert not any("mixed up" in note for note in imported.notes)
