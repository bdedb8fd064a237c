"""A network's named parts, and its memory layout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from engine.models.network import Backbone, Network, Normalise
from tests.engine.models.building import built

STRIDED_POINTWISE = """
import copy, torch
from torch import nn
from engine.models.network import Backbone, GlobalAverage, Network, Normalise

torch.manual_seed(0)
torch.set_num_threads(2)
layers = Normalise([0.0], [1.0]), nn.Conv2d(3, 48, 1, 2), nn.Tanh(), GlobalAverage()
ours = Network(Backbone(*layers), nn.Linear(48, 2))
exact = copy.deepcopy(ours).double()
images = torch.randn(8, 32, 32, 3).permute(0, 3, 1, 2)
ours.place_on(torch.device("cpu"))(images).square().sum().backward()
exact(images.double()).square().sum().backward()
for found, expected in zip(ours.parameters(), exact.parameters()):
    torch.testing.assert_close(found.grad, expected.grad.float(), atol=1e-5, rtol=1e-3)
"""


def small_network(*layers):
    return Network(Backbone(Normalise([0.0], [1.0]), *layers), nn.Linear(4, 2))


def test_a_backbones_parts_have_names_and_its_weights_keep_their_numbers():
    backbone = built(model="timm:test_resnet", dropout=0.3, weights=False).network.backbone
    assert backbone.normalise.mean.shape == (3, 1, 1)
    assert backbone.stem.module.conv1 is not None
    assert [layer.p for layer in backbone.feature_dropout] == [0.3]
    assert {"0.mean", "1.module.conv1.0.weight"} <= backbone.state_dict().keys()


def test_the_stem_of_repvgg_fastvit_and_mobileone_gets_true_gradients_with_avx2():
    # In a process of its own: the instruction set is chosen once, and the fault can be a crash.
    avx2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, "-c", STRIDED_POINTWISE]
    done = subprocess.run(command, env=os.environ | avx2, capture_output=True, timeout=100)
    assert done.returncode == 0, done.stderr.decode()


def test_five_dimensional_weights_are_left_as_they_are():
    network = small_network(nn.Conv2d(3, 4, 3), nn.Conv3d(2, 2, 3)).place_on(torch.device("cpu"))
    _, flat, deep = network.backbone
    assert flat.weight.is_contiguous(memory_format=torch.channels_last)
    assert deep.weight.is_contiguous()


@pytest.mark.parametrize("channels", [1, 3])
def test_nothing_is_channels_last_on_mps(monkeypatch, channels):
    network = small_network(nn.Conv2d(channels, 4, 3))
    monkeypatch.setattr(network, "to", lambda device: network)
    network.place_on(torch.device("mps"))
    assert network.backbone(torch.rand(2, 8, 8, channels).permute(0, 3, 1, 2)).is_contiguous()
