"""Checkpoints as training scripts save them."""

import json
import sys
from argparse import Namespace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.optim.swa_utils import AveragedModel

from engine.config.options import Config
from engine.errors import InputError
from engine.geometry import Geometry
from engine.models import factory

IMAGES = torch.rand(4, 3, 4, 4, generator=torch.Generator().manual_seed(0))


class Net(nn.Module):
    def __init__(self, num_classes=3, seed=9):
        super().__init__()
        torch.manual_seed(seed)
        self.features = nn.Sequential(nn.Conv2d(3, 5, 4), nn.BatchNorm2d(5), nn.Flatten())
        self.fc = nn.Linear(5, num_classes)
        self.eval()

    def forward(self, images):
        return self.fc(self.features(images))


class WithAuxiliaryHead(Net):
    def __init__(self, num_classes=3, seed=9):
        super().__init__(num_classes, seed)
        self.auxiliary = nn.Linear(7, num_classes)


RAW, AVERAGE = Net(seed=0), Net(seed=1)


@pytest.fixture(autouse=True)
def _users_module(monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(net=Net, aux=WithAuxiliaryHead))


def weights(model=RAW, prefix=""):
    return {prefix + key: value for key, value in model.state_dict().items()}


def body(prefix=""):
    return {prefix + key: value for key, value in weights().items() if not key.startswith("fc.")}


def loaded(content=None, names=("cat", "dog"), **options):
    if content is not None:
        torch.save(content, "w.pt")
    config = Config(**{"model": "mine:net", "checkpoint": "w.pt", **options})
    return factory.build(config, Geometry(4, 4), names)


def is_same(model, expected):
    return torch.allclose(model.network.eval()(IMAGES), expected(IMAGES), atol=1e-6)


@pytest.mark.parametrize(
    "content",
    [
        weights(),
        weights() | {"criterion.weight": torch.ones(3)},
        {"state_dict": weights(prefix="model.") | {"criterion.weight": torch.ones(3)}},
        {"state_dict": weights(prefix="backbone.") | {"loss_fn.pos_weight": torch.ones(3)}},
        {"run": {"best": weights(prefix="module._orig_mod.encoder.")}, "step": torch.tensor(4)},
        {"model": weights(), "optimizer": {"state": {0: {"exp_avg": torch.ones(3)}}}},
    ],
)
def test_the_model_is_found_wherever_it_was_put(content):
    model = loaded(content)
    assert is_same(model, RAW)
    assert not model.notes


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ({"state_dict": weights(), "state_dict_ema": weights(AVERAGE)}, "state_dict_ema"),
        ({"ema": weights(AVERAGE, "module."), "weights": weights()}, "ema.module"),
        (
            {"state_dict": weights(RAW, "model.") | weights(AVERAGE, "model_ema.")},
            "state_dict.model_ema",
        ),
        ({"model": weights(), "smooth": AveragedModel(AVERAGE).state_dict()}, "smooth.module"),
        ({"ema": weights(RAW, "online_model.") | weights(AVERAGE, "ema_model.")}, "ema.ema_model"),
        (weights() | weights(AVERAGE, "ema."), "ema"),
    ],
)
def test_raw_weights_are_taken_and_the_note_says_how_to_take_the_averaged_ones(content, key):
    raw = loaded(content)
    assert is_same(raw, RAW)
    (note,) = raw.notes
    assert note.startswith("Took the raw weights")
    assert note.endswith(f"averaged ones under '{key}', pass --checkpoint-key {key}")
    averaged = loaded(checkpoint_key=key)
    assert is_same(averaged, AVERAGE)
    assert averaged.notes[0].startswith("Took the averaged weights")


@pytest.mark.parametrize(
    "content",
    [
        AveragedModel(AVERAGE).state_dict(),
        {"model_ema": weights(AVERAGE)},
        {"state_dict": weights(AVERAGE), "current_model_state": weights()},
        {
            "state_dict": weights(AVERAGE),
            "ema_state_dict": weights(RAW, "module."),
            "message_hub": {},
        },
    ],
)
def test_averaged_weights_in_the_usual_place_are_called_averaged(content):
    model = loaded(content)
    assert is_same(model, AVERAGE)
    assert model.notes[0].startswith("Took the averaged weights")


def test_two_models_of_equal_standing_need_a_key():
    with pytest.raises(InputError, match=r"student\.module, teacher;.*--checkpoint-key"):
        loaded({"student": weights(RAW, "module."), "teacher": weights(AVERAGE)})
    assert is_same(loaded(checkpoint_key="student"), RAW)
    with pytest.raises(InputError, match="did you mean 'teacher'"):
        loaded(checkpoint_key="teachr")
    with pytest.raises(InputError, match="needs a --checkpoint"):
        loaded(checkpoint=None, checkpoint_key="teacher")


@pytest.mark.parametrize(
    "content",
    [
        body() | weights(RAW.fc, "fc.1."),
        {"state_dict": body("backbone.") | weights(RAW.fc, "classifier.")},
        {"encoder": body(), "head": weights(RAW.fc)},
    ],
)
def test_a_head_under_another_name_is_taken_and_named(content):
    model = loaded(content)
    assert is_same(model, RAW)
    assert "as the model's head" in model.notes[0]


@pytest.mark.parametrize("projector", ["projector", "backbone.fc"])
def test_a_checkpoint_without_a_head_is_a_backbone(projector):
    layers = nn.Sequential(nn.Linear(5, 8), nn.Linear(8, 3))
    model = loaded(body("backbone.") | weights(layers, f"{projector}."))
    assert model.classes == []
    assert torch.equal(model.network.backbone(IMAGES), RAW.features(IMAGES))
    assert "Left out" in model.notes[0]


def test_a_head_takes_the_saved_classes_with_or_without_bias():
    theirs = WithAuxiliaryHead(7, seed=2)
    theirs.fc.bias = None
    assert is_same(loaded(weights(theirs), model="mine:aux"), theirs)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (weights() | {"features.3.weight": torch.ones(5)}, r"unexpected: features\.3\.weight"),
        (weights() | {"features.ema.weight": torch.ones(5)}, r"unexpected: features\.ema"),
        (weights() | {"scale": torch.ones(1)}, "unexpected: scale"),
        (weights() | {"fc.weight": torch.ones(3, 9)}, r"another shape: fc\.weight"),
        ({k: v for k, v in weights().items() if "0.bias" not in k}, r"missing: features\.0\.bias"),
        ({"other.weight": torch.ones(1)}, r"it has other\.weight, and the model has features"),
        ({"epoch": 3}, "it has no tensors"),
    ],
)
def test_weights_of_another_model_are_refused_by_name(content, message):
    with pytest.raises(InputError, match=message):
        loaded(content)


ORDER = ["dog", "eel", "cat"]


@pytest.mark.parametrize(
    ("extras", "expected"),
    [
        ({"classes": ORDER}, ORDER),
        ({"class_names": np.array(ORDER)}, ORDER),
        ({"class_names": np.array(ORDER, object)}, ORDER),
        ({"class_to_idx": {"cat": 2, "dog": 0, "eel": 1}}, ORDER),
        ({"class_to_idx": {"2": 1, "0": 2, "1": 0}}, ["1", "2", "0"]),
        ({"config": {"id2label": {"2": "cat", "0": "dog", "1": "eel"}}}, ORDER),
        ({"idx_to_class": {2: "cat", 0: "dog", 1: "eel"}}, ORDER),
        ({"args": Namespace(classes=tuple(ORDER))}, ORDER),
        ({"meta": {"dataset_meta": {"classes": ORDER}}}, ORDER),
        ({"names": ["Canis", "Anguilla", "Felis"], "classes": ORDER}, ORDER),
        ({"classes": 3, "labels": [0, 1, 1, 2]}, None),
        ({"labels": [0, 1, 1]}, None),
    ],
)
def test_a_checkpoints_classes_are_read_in_output_order(extras, expected):
    assert loaded({"model": weights(), **extras}).classes == expected


def test_classes_are_read_from_a_safetensors_header():
    save_file(weights(), "w.safetensors", {"format": "pt", "classes": json.dumps(ORDER)})
    assert loaded(checkpoint="w.safetensors").classes == ORDER


def test_two_orders_of_the_classes_need_the_user_to_choose():
    with pytest.raises(InputError, match="differently in classes, class_names"):
        loaded({"model": weights(), "classes": ORDER, "class_names": sorted(ORDER)})
    assert loaded(classes="dog,eel,cat").classes is None
