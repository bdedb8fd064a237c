from dataclasses import replace

import numpy as np
import pytest

from engine.config.options import Config
from engine.data.assignment import Clusters, assign_folds, assign_splits
from engine.data.groups import relate
from engine.data.identities import identify
from engine.data.leaks import findings, near_copies_of_training, untested_classes
from engine.data.near_copies import Links
from engine.data.source_columns import source_column
from engine.data.sources.arrays import from_arrays
from engine.data.splits import split_for_scoring, split_for_training
from engine.errors import InputError
from tests.engine.data.pictures import scenes

NOISE = np.random.default_rng(0).integers(256, size=(1200, 4, 4), dtype=np.uint8)


def texts(values):
    return np.array(values).astype(np.dtypes.StringDType())


def source_of(splits, **columns):
    """`splits` gives rows of NOISE and their labels."""
    source = from_arrays({name: (NOISE[rows], np.array(y)) for name, (rows, y) in splits.items()})
    return replace(source, columns={name: texts(values) for name, values in columns.items()})


def split(source, column=None, pairs=(), doubt=0.3, frozen=False, **options):
    rows = np.arange(len(source.labels))
    first, second = np.array(pairs, int).reshape(-1, 2).T
    links = Links(first, second, np.full(len(first), doubt))
    kinship = relate(source, rows, identify(source, rows), column, links)
    return split_for_training(source, rows, Config(**options), kinship, frozen=frozen), kinship


def places(splits):
    return {row: name for name, rows in splits.rows.items() for row in rows.tolist()}


def pool(count, **columns):
    return source_of({"train": (np.arange(count), np.arange(count) % 3)}, **columns)


def test_a_pool_is_split_70_15_15_whatever_its_order():
    splits, _ = split(pool(1200))
    assert [len(rows) / 1200 for rows in splits.rows.values()] == pytest.approx(
        [0.7, 0.15, 0.15], abs=0.03
    )
    backwards, _ = split(source_of({"train": (np.arange(1200)[::-1], np.arange(1200) % 3)}))
    assert {1199 - row: name for row, name in places(backwards).items()} == places(splits)


@pytest.mark.parametrize("column", [None, "patient"])
def test_new_images_and_new_frames_leave_the_others_where_they_were(column):
    patients = np.arange(700) % 97
    before = places(split(pool(600, patient=patients[:600]), column)[0])
    frames = [(row, row - 97 * 6) for row in range(600, 650)]
    after = places(split(pool(700, patient=patients), column, frames)[0])
    assert before.items() <= after.items()
    assert all(after[frame] == after[original] for frame, original in frames)


def test_copies_stay_together_and_two_labels_are_named():
    labels = np.arange(200) % 2
    labels[100] = 1
    source = source_of({"train": (np.arange(200) % 100, labels)})
    splits, kinship = split(source)
    place = places(splits)
    assert all(place[row] == place[row + 100] for row in range(100))
    assert "Images with two labels (1): train[0] (0) = train[100] (1)" in findings(
        source, splits, kinship
    )


def test_a_source_stays_in_one_split_and_blanks_are_alone():
    sites = [f"s{row % 20}" if row < 300 else "" for row in range(400)]
    splits, kinship = split(pool(400, site=sites), "site")
    place = places(splits)
    assert all(place[row] == place[row % 20] for row in range(300))
    assert kinship.groups.count == 120
    assert {place[row] for row in range(300, 400)} == {"train", "val", "test"}


@pytest.mark.parametrize(("doubt", "groups"), [(0.3, 19), (0.8, 20)])
def test_only_a_sure_near_copy_joins_two_sources(doubt, groups):
    _, kinship = split(pool(200, site=np.arange(200) % 20), "site", [(0, 1)], doubt)
    assert kinship.groups.count == groups


def test_a_class_within_one_group_trains_and_is_untested():
    sites = np.arange(300) % 20
    for site in range(20):
        labels = np.where((sites == site) & (np.arange(300) < 100), 3, np.arange(300) % 3)
        splits, kinship = split(source_of({"train": (np.arange(300), labels)}, site=sites), "site")
        assert splits.train_counts[3] == 5
        assert untested_classes(splits, kinship) == [3]


def test_groups_that_training_needs_are_refused_by_name():
    with pytest.raises(InputError, match=r"too few values of site .* --group-by"):
        split(pool(90, site=np.arange(90) % 3), "site")


def test_few_uneven_groups_still_fill_every_split_and_fold():
    rng = np.random.default_rng(0)
    for _ in range(100):
        numbers = np.repeat(np.arange(10), rng.integers(1, 60, 10))
        groups = Clusters(numbers, rng.random(10)[numbers])
        labels = np.where(np.isin(numbers, rng.choice(10, 2, replace=False)), 0, 1)
        parts = assign_splits(groups, labels)
        assert all(part.any() for part in parts.values())
        assert set(labels[parts["train"]]) == {0, 1}
        folds = assign_folds(groups, labels, 5)
        assert len(set(zip(numbers, folds, strict=True))) == 10
        assert set(folds) == set(range(5))
        assert len(set(folds[labels == 0])) == 2


def test_folds_are_even_and_stay_as_images_are_added():
    positions = np.random.default_rng(0).random(2000)
    groups, labels = Clusters(np.arange(2000), positions), np.arange(2000) % 4
    folds = assign_folds(groups, labels, 5)
    assert (folds == (5 * positions).astype(int)).all()
    assert (assign_folds(groups[np.arange(900)], labels[:900], 5) == folds[:900]).all()
    with pytest.raises(InputError, match="5 folds need 5 groups"):
        assign_folds(groups[np.arange(4)], labels[:4], 5)


def given(**rows):
    return source_of({name: (found, found % 3) for name, found in rows.items()})


def test_exact_copies_in_a_given_split_are_not_scored_and_near_ones_are_marked():
    source = given(train=np.r_[:100], val=np.r_[100:150, 150], test=np.r_[150:200, 0, 1])
    splits, kinship = split(source, pairs=[(5, 160)])
    assert splits.rows["val"].tolist() == list(range(100, 150))
    assert splits.rows["test"].tolist() == list(range(151, 201))
    assert splits.rows["test"][near_copies_of_training(splits, kinship, "test")].tolist() == [160]
    assert "Left out 2 test images that are exact copies of train images" in splits.notes[0]
    assert len(split(source, benchmark=True)[0].rows["test"]) == 52


@pytest.mark.parametrize("re_encoded", [False, True])
def test_a_test_split_that_is_a_copy_of_train_is_left_out(re_encoded):
    source = given(train=np.r_[:90], test=np.r_[90:180] if re_encoded else np.r_[:90])
    splits, kinship = split(source, pairs=[(row, row + 90) for row in range(90)])
    assert splits.all_rows.tolist() == list(range(90))
    assert splits.notes[0] == "The given test split is a copy of train, and is left out"
    with pytest.raises(InputError, match=r"nothing is left to score.*copy of train"):
        split_for_scoring(source, np.arange(180), Config(), source.classes, source.labels, kinship)


def test_the_validation_fifth_keeps_sources_whole_and_shared_ones_are_counted():
    source = given(train=np.r_[:100], test=np.r_[100:400])
    source = replace(source, columns={"patient": texts((np.arange(400) + 5) // 10)})
    splits, kinship = split(source, "patient", patience=1)
    val, test = (set(source.columns["patient"][splits.rows[name]]) for name in ("val", "test"))
    assert len(val) > 1
    assert not val & test
    assert any(note.startswith("5 of") for note in findings(source, splits, kinship))


def found_column(named=None, **columns):
    """Among 300 images that show which of 30 backgrounds they were taken on."""
    rng, rows = np.random.default_rng(0), np.arange(300)
    images = scenes(30, rng)[rows // 10] // 2 + scenes(300, rng) // 2
    columns = {name: texts(values) for name, values in columns.items()}
    return source_column(columns, named, rows, rows % 3, images.__getitem__)


BACKGROUND, UNRELATED = np.arange(300) // 10, np.random.default_rng(1).integers(20, size=300)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"age": BACKGROUND, "PatientID": UNRELATED}, "PatientID"),
        ({"patient_age": BACKGROUND}, None),
        ({"abstrich": BACKGROUND}, "abstrich"),
        ({"mood": UNRELATED}, None),
        ({"exposure": BACKGROUND / 7}, None),
        ({"site": BACKGROUND // 4}, None),
        ({"image_id": np.arange(300) % 298}, None),
        ({"frame_id": np.arange(300) % 50, "video": BACKGROUND}, "video"),
        ({"lesion": np.arange(300) % 299 // 2, "patient": BACKGROUND}, "patient"),
        ({"patient": BACKGROUND, "site": BACKGROUND // 3}, "site"),
        ({"camera": UNRELATED, "patient": BACKGROUND}, "patient"),
        ({"subject": np.where(np.arange(300) % 3, np.arange(300) % 3, BACKGROUND + 3)}, None),
    ],
)
def test_a_source_column_is_found_by_its_name_or_by_the_images(columns, expected):
    assert found_column(**columns) == expected


def test_group_by_names_another_column_or_none():
    assert found_column("mood", patient=BACKGROUND, mood=UNRELATED) == "mood"
    assert found_column("none", patient=BACKGROUND) is None
    with pytest.raises(InputError, match="patient"):
        found_column("patent", patient=BACKGROUND)
