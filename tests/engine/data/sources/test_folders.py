from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.config.options import Config
from engine.data.groups import relate
from engine.data.identities import identify
from engine.data.sources import open_source
from engine.data.splits import split_for_training
from tests.engine.data.sources.layouts import described, lay_out, opened, refused
from tests.helpers import write_classes, write_image


def test_clutter_is_neither_class_nor_image(tmp_path):
    root = write_classes(
        tmp_path / "data", {"cat": 1, "dog": 1, ".ipynb_checkpoints": 1, "__MACOSX": 1}
    )
    for name in (".DS_Store", "._a.jpg", "Thumbs.db"):
        (root / "cat" / name).write_bytes(b"\0")
    (root / "README.txt").write_text("Photos of pets")
    write_image(root / "dog" / "deep" / "B.JPG")
    assert described(open_source(Config(data=str(root)))) == [
        ("0.png", "cat", "train"),
        ("0.png", "dog", "train"),
        ("B.JPG", "dog", "train"),
    ]


def test_labels_follow_the_training_names(tmp_path):
    write_classes(tmp_path / "Training", {"a": 2, "b": 2, "c": 2})
    write_classes(tmp_path / "valid", {"c": 1, "aa": 1})
    write_classes(tmp_path / "test_set", {"b": 1})
    (tmp_path / "valid" / "a").mkdir()
    source = open_source(Config(data=str(tmp_path)))
    rows = np.arange(len(source.labels))
    kinship = relate(source, rows, identify(source, rows), None)
    splits = split_for_training(source, rows, Config(), kinship)
    assert splits.classes == ["a", "b", "c"]
    assert (splits.labels_of("val").tolist(), splits.labels_of("test").tolist()) == ([2], [1])


def test_a_class_may_be_called_train(tmp_path):
    assert open_source(
        Config(data=str(write_classes(tmp_path, {"bus": 1, "train": 1})))
    ).classes == [
        "bus",
        "train",
    ]


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("rock_train/rock_train/{}", "rock_test/rock_test/{}"),
        ("archive/Rocks_v2/train/{}", "archive/Rocks_v2/test/{}"),
        ("Final_Training/Images/{}", "Final_Test/Images/{}"),
        ("TrainingData/{}", "TestSet/{}"),
        ("train2019/{}", "final_test/{}"),
        ("images/train/{}", "images/test/{}"),
        ("train/{}/images", "test/{}/images"),
        ("{}/train", "{}/test"),
    ],
)
def test_splits_are_found_however_they_are_wrapped(train, test):
    folders = {"train": train, "test": test}
    lay_out(" ".join(f"{f.format(c)}/{c}.png" for f in folders.values() for c in "ab"))
    assert described(opened()) == [(f"{c}.png", c, s) for c in "ab" for s in ("test", "train")]


@pytest.mark.parametrize(
    ("images", "classes"),
    [
        ("images/a/1.png images/b/2.png masks/a/1.png masks/b/2.png", "a b"),
        ("set/images/a/1.png set/images/b/2.png set/samples/3.png", "a b"),
        ("rock_train/a/1.png rock_train/b/2.png rock_pred/3.png", "a b"),
        ("train/a/1.png train/b/2.png test/3.png", "a b"),
        ("train/a/1.png train/b/2.png test/unknown/3.png", "a b"),
        ("train/a/1.png train/b/2.png train_aug/c/3.png test/a/4.png test_hard/d/5.png", "a b"),
        ("set/train/a/1.png set/train/b/2.png figures/3.png", "a b"),
        ("train/rocks/a/1.png train/rocks/b/2.png test/rocks/a/3.png", "a b"),
        ("train/a/day/1.png train/b/day/2.png val/a/day/3.png val/a/dusk/4.png", "a b"),
        ("train/train/1.png train/bus/2.png val/train/3.png", "bus train"),
        ("bullet_train/day/1.png test_tube/day/2.png cat/day/3.png", "bullet_train cat test_tube"),
        ("bullet_train/1.png freight_train/2.png", "bullet_train freight_train"),
        ("mask/1.png no_mask/1.png", "mask no_mask"),
        ("face/1.png face_mask/1.png", "face face_mask"),
        ("cat_images/1.png dog_images/1.png", "cat_images dog_images"),
        ("photos/1.png drawings/1.png", "drawings photos"),
        ("grade_1/1.png grade_2/1.png", "grade_1 grade_2"),
        ("n01443537/images/1.png", "n01443537"),
    ],
)
def test_which_folders_are_classes(images, classes):
    lay_out(images)
    assert opened().classes == classes.split()


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ("train/1.png test/2.png", "train have no labels"),
        ("rock_train/1.png rock_test/2.png extra/3.png", "rock_train have no labels"),
        ("train/images/1.png test/images/2.png", "images have no labels"),
        ("train/1.png val/a/2.png val/b/3.png", "train have no labels"),
        ("images/1.png", "have no labels"),
        ("images/1.png masks/1.png", "have no labels"),
        ("images_001/1.png images_002/2.png", "have no labels"),
        ("train/a/1.png training/a/2.png test/a/3.png", "the same split"),
        (
            "v1/train/a/1.png v1/train/b/1.png v2/train/a/1.png v2/train/b/1.png",
            "several data sets",
        ),
    ],
)
def test_folders_that_are_no_classes_are_refused(images, message):
    lay_out(images)
    assert message in refused()


def test_the_one_class_of_a_split_is_no_wrapper():
    lay_out("train/raw/1.png train/cooked/2.png val/raw/3.png")
    assert ("3.png", "raw", "val") in described(opened())


def test_the_reading_comes_first_and_notes_hold_no_absolute_path(tmp_path):
    lay_out("x_train/a/1.png x_train/b/2.png x_val/a/3.png x_test/4.png x_pred/5.png")
    assert opened().notes == [
        "Read x_train as train, x_val as val (a folder per class)",
        "Left out 1 folder other than train, val and test: x_pred",
        "Left out 1 unlabelled image: x_test/4.png",
    ]


@pytest.mark.parametrize(
    ("photograph", "mask"),
    [
        ("{c}/scan ({n}).png", "{c}/scan ({n})_mask.png"),
        ("{c}/scan{n}.png", "{c}/scan{n}_mask_1.png"),
        ("{c}/{n}.jpg", "{c}/mask_{n}.png"),
        ("{c}/{n}.jpg", "{c}/{n}.png"),
        ("{c}/images/{n}.png", "{c}/masks/{n}.png"),
        ("{c}/{c}/{n}.png", "{c}/{c} GT/{n}.png"),
        ("{c}/{n}.png", "{c}_masks/{n}.png"),
    ],
)
def test_a_mask_is_no_second_sample(photograph, mask):
    names = [{"c": c, "n": n} for c in "ab" for n in range(3)]
    for name in names:
        write_image(Path("data", photograph.format(**name)))
        file = write_image(Path("data", mask.format(**name)))
        Image.fromarray(np.tri(16, dtype=np.uint8) * 255).save(file)
    source = opened()
    assert source.paths == [str(Path("data", photograph.format(**n)).absolute()) for n in names]
    assert source.classes == source.folders == ["a", "b"]
    assert source.notes[1].startswith("Left out 6 masks")


def test_photographs_that_share_a_name_are_both_kept():
    lay_out("a/1.jpg a/1.png a/mask_7.png b/1.png b/img_1.png b/1_2.png")
    assert len(opened().labels) == 6


@pytest.mark.parametrize("flag", ["path_column", "label_column", "images"])
def test_a_flag_for_lists_is_not_ignored(flag):
    lay_out("a/1.png b/2.png")
    assert f"--{flag.replace('_', '-')}" in refused(**{flag: "data"})
