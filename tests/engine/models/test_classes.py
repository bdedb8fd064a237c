"""Matching the data's classes to a model's outputs."""

import numpy as np
import pytest
from timm.data import ImageNetInfo

from engine.config.options import Config
from engine.data.sources.source import Source
from engine.errors import InputError
from engine.models import classes, imagenet

LEMMAS = ImageNetInfo().label_descriptions()
HUB_NAMES = [*LEMMAS[:517], "crane2", *LEMMAS[518:]]
"""As ImageNet-1k's Parquet files have them: the bird is 'crane', and the machine 'crane2'."""


def source_of(names, folders=None):
    labels = np.arange(len(names))
    return Source(list(names), labels, np.full(len(names), "test"), bytes, "", folders=folders)


def outputs_of(source, outputs=1000, own=None, **options):
    matching = classes.match(source, Config(**{"model": "timm:any", **options}), outputs, own)
    return matching.outputs[matching.numbers].tolist(), len(matching.classes)


def matched(names, outputs=1000, empty=(), **options):
    """For class folders: each one's output, and how many outputs are scored."""
    found, scored = outputs_of(source_of(names, sorted([*names, *empty])), outputs, **options)
    return dict(zip(names, found, strict=True)), scored


@pytest.mark.parametrize(
    ("options", "expected", "scored"),
    [
        ({}, {"n01443537": 1}, 1000),
        ({}, {"0": 0, "1": 1, "2": 2, "10": 10}, 1000),
        ({"subset": True}, {"goldfish": 1, "Tiger_shark": 3}, 2),
        ({"checkpoint": "w.pt", "outputs": 4}, {"0": 0, "1": 1, "10": 2, "2": 3}, 4),
        (
            {"checkpoint": "w.pt", "outputs": 4, "classes": "0,1,2,10"},
            {"0": 0, "1": 1, "2": 2, "10": 3},
            4,
        ),
    ],
)
def test_folders_map_to_the_right_outputs(options, expected, scored):
    assert matched(expected, **options) == (expected, scored)


def test_an_empty_folder_keeps_its_place_in_a_checkpoints_order():
    assert matched("ac", 3, empty="b", checkpoint="w.pt") == ({"a": 0, "c": 2}, 3)


def test_imagenet_r_is_selected_before_the_softmax():
    mapping, scored = matched(imagenet.variant_ids("r"))
    assert (scored, sorted(mapping.values())[:5]) == (200, [1, 2, 4, 6, 8])


def test_an_ambiguous_name_is_refused():
    with pytest.raises(InputError, match="no single output named crane"):
        matched(["crane", "goldfish"])


@pytest.mark.parametrize("names", [HUB_NAMES, LEMMAS])
@pytest.mark.parametrize(
    "model", [{}, {"own": LEMMAS}, {"checkpoint": "w.pt"}, {"model": "clip:any/weights"}]
)
def test_imagenets_own_names_are_matched_by_position(names, model):
    assert outputs_of(source_of(names), **model) == (list(range(1000)), 1000)


def test_classes_imagenet_names_any_models_outputs_and_no_two_alike():
    config = Config(model="mine:build", classes="ImageNet")
    matching = classes.match(source_of(["goldfish", "tiger_shark"]), config, 1000, None)
    assert matching.numbers.tolist() == [1, 3]
    assert len(set(matching.classes)) == 1000
    assert matching.classes[517] == "crane (n03126707)"


def test_clip_is_prompted_with_its_own_names_for_imagenets():
    prompts = classes.zero_shot_classes(source_of(HUB_NAMES), Config(model="clip:any/weights"))
    assert (prompts[134], prompts[517]) == ("crane bird", "construction crane")


def test_position_never_overrules_two_names_that_changed_places():
    own = [f"species {n}" for n in range(100)]
    swapped = [own[1], own[0], *own[2:]]
    assert outputs_of(source_of(swapped), 100, own)[0][:3] == [1, 0, 2]
    with pytest.raises(InputError, match="no single output named"):
        outputs_of(source_of([LEMMAS[1], LEMMAS[0], *HUB_NAMES[2:]]))


def test_a_models_own_names_come_before_imagenets():
    own = ["goldfish", *(f"species {n}" for n in range(1, 1000))]
    assert matched(["goldfish", "species 7"], own=own)[0] == {"goldfish": 0, "species 7": 7}
    with pytest.raises(InputError, match=r"n01443537.*the model's own names \(goldfish"):
        matched(["n01443537"], own=own)


@pytest.mark.parametrize("own", [LEMMAS, HUB_NAMES, [f"LABEL_{n}" for n in range(1000)]])
def test_a_model_with_imagenets_names_or_none_answers_to_wordnet_ids(own):
    assert matched(["n01443537", "n03126707"], own=own)[0] == {"n01443537": 1, "n03126707": 517}


@pytest.mark.parametrize(("outputs", "options"), [(1000, {}), (2, {"classes": "0,1"})])
def test_an_untrained_head_is_never_scored(outputs, options):
    with pytest.raises(InputError, match="no trained head"):
        matched("01", outputs, own=[], **options)


def test_a_name_that_two_of_the_models_own_outputs_have_is_refused():
    with pytest.raises(InputError, match="no single output named crane"):
        matched(["crane", "owl"], 3, own=["crane", "owl", "crane"])


@pytest.mark.parametrize(
    ("own", "options", "expected"),
    [
        (["dog", "cat", "eel"], {}, {"cat": 1, "dog": 0}),
        (["dog", "cat", "eel"], {"classes": "eel,dog,cat"}, {"cat": 2, "dog": 1}),
        (["0", "1", "2"], {}, {"cat": 0, "dog": 1, "eel": 2}),
        (list(map(str, range(11))), {}, {str(n): n for n in range(11)}),
    ],
)
def test_a_checkpoints_names_come_before_the_folders_order(own, options, expected):
    assert matched(expected, len(own), own=own, checkpoint="w.pt", **options)[0] == expected
