import numpy as np
import pytest

from engine.data.leaks import near_copies_of_training, untested_classes
from engine.errors import InputError
from tests.engine.data.test_groups import pool, source_of, split


def given(held_out):
    rows = np.arange(60 + held_out)
    return source_of({"train": (rows[:60], rows[:60] % 3), "val": (rows[60:], rows[60:] % 3)})


def test_a_frozen_pool_trains_on_and_scores_every_image_with_groups_in_one_fold():
    patients = np.arange(300) % 41
    splits, kinship = split(pool(300, patient=patients), "patient", [(0, 41)], frozen=True)
    assert [rows.tolist() for rows in splits.rows.values()] == [list(range(300))] * 2
    assert set(splits.folds) == set(range(5))
    assert len(set(zip(patients, splits.folds, strict=True))) == 41
    assert not near_copies_of_training(splits, kinship, "test").any()


@pytest.mark.parametrize("options", [{"folds": 0}, {"folds": 1}, {"patience": 3}, {"benchmark": 1}])
def test_a_pool_can_be_held_out_instead(options):
    splits, _ = split(pool(90), frozen=True, **options)
    assert splits.folds is None
    assert list(splits.rows) == ["train", "val", "test"]


def test_folds_that_cannot_be_are_refused_with_the_reason():
    for source, options, reason in [
        (given(30), {"frozen": True}, "its own splits"),
        (pool(90), {"frozen": True, "patience": 2}, "--patience"),
        (pool(6), {"frozen": True}, "7 folds need 7 groups"),
    ]:
        with pytest.raises(InputError, match=reason):
            split(source, folds=7, **options)


def test_a_class_in_one_group_trains_but_is_not_scored():
    source = source_of({"train": (np.arange(32), [0, 1] * 15 + [2, 2])})
    splits, kinship = split(source, pairs=[(30, 31)], frozen=True)
    assert splits.train_counts.tolist() == [15, 15, 2]
    assert splits.rows["test"].tolist() == list(range(30))
    assert untested_classes(splits, kinship) == [2]


def test_two_images_a_class_are_enough_and_one_is_not():
    splits, _ = split(source_of({"train": (np.arange(4), [0, 0, 1, 1])}), frozen=True)
    assert sorted(splits.folds) == [0, 1, 2, 3]
    with pytest.raises(InputError, match="too few"):
        split(pool(3), frozen=True)


def test_a_cut_leaves_test_whole():
    splits, _ = split(pool(90), frozen=True, counts=(30, 9, 4))
    assert splits.train_counts.tolist() == [30, 9, 4]
    assert len(splits.rows["test"]) == 90


@pytest.mark.parametrize(
    ("held_out", "options", "divided"),
    [
        (30, {}, False),
        (1000, {}, True),
        (30, {"benchmark": True}, True),
        (30, {"patience": 2}, True),
    ],
)
def test_a_small_given_validation_set_is_not_divided(held_out, options, divided):
    splits, _ = split(given(held_out), **options)
    assert ("val" in splits.rows) == divided
    assert sum(len(rows) for name, rows in splits.rows.items() if name != "train") == held_out
