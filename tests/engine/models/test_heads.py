"""Every kind of head becomes one linear layer with the same logits."""

import pytest
import timm
import torch
import torchvision
from torch import nn

from engine.errors import InputError
from engine.models.heads import find_head
from engine.models.network import Extractor
from engine.models.tensors import restore, save_tensors
from tests.engine.models.building import built

SIZE = 32
FAMILIES = {
    "timm:deit_tiny_distilled_patch16_224": {"img_size": SIZE},
    "timm:levit_128s": {"img_size": SIZE},
    "timm:repvit_m0_9": {},
    "timm:dpn48b": {},
    "torchvision:squeezenet1_1": {},
    "timm:test_bit": {},
}


@pytest.fixture(autouse=True)
def _small_bit(monkeypatch):
    """Add a BiT of one block a stage, since the smallest published one is a ResNet-50."""

    def create(name, **options):
        if name != "test_bit":
            return create_model(name, **options)
        small = {"layers": [1, 1, 1, 1], "channels": (128, 128, 128, 128)}
        with monkeypatch.context() as patch:
            patch.setattr(
                "timm.models.resnetv2.ResNetV2", lambda **given: bit_class(**given | small)
            )
            return create_model("resnetv2_50x1_bit", **options)

    create_model, is_model, bit_class = timm.create_model, timm.is_model, timm.models.ResNetV2
    monkeypatch.setattr(timm, "create_model", create)
    monkeypatch.setattr(timm, "is_model", lambda name: name == "test_bit" or is_model(name))


@torch.no_grad()
def trained(name):
    """A library's model of five classes, with no zeros left of its initial weights."""
    torch.manual_seed(0)
    library, architecture = name.split(":")
    create = timm.create_model if library == "timm" else torchvision.models.get_model
    model = create(architecture, num_classes=5, **FAMILIES[name])
    for parameter in model.parameters():
        if parameter.ndim == 1 or not parameter.any():
            parameter.add_(0.1 * torch.randn_like(parameter))
    return model.eval()


@pytest.mark.parametrize("name", FAMILIES)
@torch.no_grad()
def test_a_family_keeps_its_logits_and_is_rebuilt_from_a_runs_weights(name, tmp_path):
    theirs, images = trained(name), torch.rand(3, 3, SIZE, SIZE)
    torch.save(theirs.state_dict(), "w.pt")
    options = {"model": name, "checkpoint": "w.pt", "image_size": SIZE, "mean": (0,), "std": (1,)}
    network = built(**options).network.eval().place_on(torch.device("cpu"))
    expected = theirs(images)
    assert expected.std() > 0.01
    assert torch.allclose(network(images), expected, atol=1e-4)
    assert network.head.in_features >= 128

    save_tensors(tmp_path / "run.safetensors", network.backbone.state_dict())
    rebuilt = built(weights=False, **options).network.backbone
    restore(tmp_path / "run.safetensors", rebuilt.state_dict())
    (features,) = Extractor(rebuilt, images)(images)
    assert torch.allclose(network.head(features), expected, atol=1e-4)


def test_a_distilled_model_trains_through_both_of_its_tokens():
    name = "timm:deit_tiny_distilled_patch16_224"
    network = built(model=name, image_size=SIZE, weights=False).network.train()
    network(torch.rand(2, 3, SIZE, SIZE)).square().sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters())


@pytest.mark.parametrize(
    "layers",
    [
        [nn.Flatten(), nn.Linear(12, 3), nn.Softmax(1)],
        [nn.Flatten(), nn.Linear(12, 3), nn.ReLU()],
        [nn.Conv2d(3, 3, 1), nn.Sigmoid(), nn.AdaptiveAvgPool2d(1), nn.Flatten()],
        [nn.Conv2d(3, 3, 1), nn.AdaptiveMaxPool2d(1), nn.Flatten()],
    ],
)
def test_an_output_that_no_head_gives_is_refused(layers):
    with pytest.raises(InputError, match="return the logits"):
        find_head(nn.Sequential(*layers), torch.rand(2, 3, 2, 2))
