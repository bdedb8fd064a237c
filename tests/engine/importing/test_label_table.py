from pathlib import Path

import numpy as np
import pytest
import torch

from engine.errors import InputError
from tests.helpers import ltui

from .forms import ANSWERS, IDS, ROCKS, P, Y, assert_gives, per_class, read, saved

ORDER = np.random.default_rng(0).permutation(len(Y))
ROWS = np.arange(len(Y))
SCORES = {"image": IDS} | per_class("{}")


def shuffled(columns):
    return {name: np.asarray(values)[ORDER] for name, values in columns.items()}


@pytest.mark.parametrize(
    "labels",
    [
        shuffled({"image": IDS} | per_class("{}", np.eye(3)[Y])),
        shuffled({"image": IDS, "species": ROCKS[Y]}),
        shuffled({"id": [f"test/{name}.jpg" for name in IDS], "label": Y, "age": ROWS}),
        {"": ROWS} | shuffled({"image": IDS, "label": Y}),
        {"image": [*IDS, "spare"], "label": [*Y, 0]},
    ],
    ids=",".join,
)
def test_labels_are_joined_by_id(labels):
    imported = read(saved({"": ROWS} | SCORES), labels=saved(labels, "truth.csv"))
    assert_gives(imported)
    assert "joined by id" in imported.notes[0]


def test_the_command_prints_its_reading():
    truth = saved({"name": IDS, "kind": Y, "site": ROWS % 2}, "truth.csv")
    flags = ("--labels", truth, "--label-column", "kind", "--id-column", "image,name")
    printed = ltui("import", saved(SCORES), *flags)
    assert "Read labels: kind in truth.csv (joined by id)" in printed.stdout + printed.stderr


def test_files_without_ids_are_matched_by_row():
    scores = [
        saved(P, "probs.npy"),
        saved(np.log(P), "run.npy"),
        saved({"probs": P}, "a.npz"),
        saved(per_class("{}"), "bare.csv", header=False),
        saved({"": ROWS} | per_class("{}", names=range(3)), "pandas.csv"),
    ]
    labels = [
        saved(Y, "y.npy"),
        saved(np.eye(3)[Y], "one-hot.npy"),
        saved({"labels": Y}, "y.npz"),
        saved({"": ROCKS[Y]}, "y.txt", header=False),
        saved(per_class("{}", np.eye(3)[Y]), "one-hot.csv"),
        saved(per_class("{}", np.eye(3)[Y]), "one-hot.txt", header=False),
    ]
    for path in scores:
        for other in labels:
            assert_gives(read(path, labels=other))


def test_lists_without_a_header_are_joined_by_their_first_column():
    labels = saved(shuffled({"a": IDS, "b": Y}), "y.txt", header=False)
    assert_gives(read(saved(SCORES, header=False), labels=labels))


def test_one_hot_columns_keep_their_order_and_y_is_a_class():
    labels = saved(per_class("{}", np.eye(3, dtype=int)[Y], "ZYX"), "truth.csv")
    imported = read(saved(P, "p.npy"), labels=labels)
    assert imported.outputs.classes == ["Z", "Y", "X"]
    assert_gives(imported)


def test_a_submission_holds_predictions_under_the_name_label():
    truth = saved(shuffled({"id": ROWS, "label": Y}), "truth.csv")
    arrays = read(saved({"id": ROWS, "label": ANSWERS}), labels=truth).outputs.arrays
    assert (arrays["test/predictions"] == ANSWERS).all()
    assert (arrays["test/labels"] == Y).all()


def test_two_ways_to_join_are_settled_by_the_flag():
    scores = saved({"id": ROWS} | SCORES)
    truth = saved({"id": ROWS} | shuffled({"image": IDS, "label": Y}), "truth.csv")
    with pytest.raises(InputError, match="--id-column"):
        read(scores, labels=truth)
    assert_gives(read(scores, labels=truth, id_column="image"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"image": IDS[1:], "label": Y[1:]}, "'r0' is not in truth.csv exactly once"),
        ({"image": [*IDS, "r7"], "label": [*Y, 0]}, "'r7' is not in truth.csv exactly once"),
        ({"label": Y[1:]}, "299 rows"),
        ({"image": IDS} | per_class("{}", 1 * (P > 0.2)), "several labels"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        read(saved(SCORES), labels=saved(labels, "truth.csv"))


def test_tensors_that_were_saved_alone():
    torch.save(torch.tensor(P), "probs.pt")
    torch.save(torch.tensor(Y), "labels.pt")
    assert_gives(read(Path("probs.pt"), labels=Path("labels.pt")))
