import copy

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

from engine.config.options import Config
from engine.geometry import Geometry
from engine.models import factory, winograd
from engine.models.network import Extractor, Network
from engine.runs import catalog
from engine.training.batches import Batches
from engine.training.losses import make_loss
from engine.training.optimizer import Optimizer, schedule
from tests.helpers import ltui

CLASSES = list("0123456789")


def build(name, geometry=Geometry(32, 32), **options):  # noqa: B008
    return factory.build(Config(model=name, **options), geometry, CLASSES).network


@pytest.mark.parametrize("name", factory.BUILT_IN)
@pytest.mark.parametrize("geometry", [Geometry(8, 8, 1), Geometry(20, 33)])
def test_every_model_gives_logits_from_a_head_without_bias(name, geometry):
    network = build(name, geometry)
    assert network(torch.rand(2, geometry.channels, geometry.height, geometry.width)).shape == (
        2,
        10,
    )
    assert network.head.bias is None


@pytest.mark.parametrize(
    ("name", "geometry", "count"),
    [
        ("resnet32", Geometry(32, 32), 464_154 - 10),
        ("plain-cnn", Geometry(28, 28, 1), 320 + 18_496 + 640),
    ],
)
def test_published_models_have_their_published_size(name, geometry, count):
    assert sum(p.numel() for p in build(name, geometry).parameters()) == count


@pytest.mark.parametrize("name", ["fastnet", "resnet18"])
def test_mc_passes_differ_leave_the_model_alone_and_share_early_layers(name):
    backbone = build(name, dropout=0.3).backbone.train()
    images = torch.rand(4, 3, 32, 32)
    before, calls = copy.deepcopy(backbone.state_dict()), []
    extractor = Extractor(backbone, images, passes=3)
    backbone.stem.register_forward_hook(lambda *_: calls.append(1))
    passes = extractor(images)
    assert len(calls) == 1
    assert not torch.allclose(passes[0], passes[1])
    assert torch.allclose(extractor(images[2:]), passes[:, 2:], atol=1e-4)
    assert all(torch.equal(value, before[key]) for key, value in backbone.state_dict().items())


@pytest.mark.parametrize(
    ("name", "peer"),
    [
        ("sgd", lambda p: torch.optim.SGD(p, 0.01, 0.9, weight_decay=0.1)),
        ("adam", lambda p: torch.optim.Adam(p, 0.01, weight_decay=0.1)),
    ],
)
def test_optimisers_take_torchs_steps(name, peer):
    ours = Network(nn.Sequential(nn.Conv2d(3, 4, 3), nn.Flatten()), nn.Linear(4, 2)).to(
        memory_format=torch.channels_last
    )
    theirs, x = copy.deepcopy(ours), torch.rand(5, 3, 3, 3)
    optimizer = Optimizer(ours, Config(optimizer=name, lr=0.01, weight_decay=0.1))
    reference = peer(theirs.parameters())
    for _ in range(3):
        for network in (ours, theirs):
            network(x).square().sum().backward()
        optimizer.step(1.0)
        reference.step()
        reference.zero_grad()
    assert torch.allclose(ours(x), theirs(x), atol=1e-6)


@pytest.mark.parametrize(
    ("side", "padding"), [(1, 1), (3, 1), (6, 1), (7, 0), (8, 1), (14, 0), (13, 1)]
)
def test_winograd_gives_conv2ds_values_and_gradients(side, padding):
    torch.manual_seed(side)
    x = torch.randn(3, 5, side, side)
    weight = torch.randn(4, 5, 3, 3)
    results = []
    for convolve, dtype in ((winograd.convolve, torch.float32), (torch.conv2d, torch.float64)):
        inputs = [t.to(dtype).requires_grad_() for t in (x.clone(), weight.clone())]
        y = convolve(*inputs, padding=padding)
        results.append([y, *torch.autograd.grad(y.square().sum(), inputs)])
    for ours, exact in zip(*results, strict=True):
        assert (ours - exact).abs().max() < 5e-5 * exact.abs().max()


def test_muon_steps_along_three_rounds_of_newton_schulz():
    torch.manual_seed(0)
    network = Network(nn.Sequential(nn.Conv2d(4, 6, 3, bias=False)), nn.Linear(6, 2))
    weight = network.backbone[0].weight
    weight.grad = torch.randn_like(weight)
    left, values, right = torch.linalg.svd(weight.grad.flatten(1), full_matrices=False)
    values = values / values.norm()
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    expected = (weight * 6**0.5 / weight.norm()).flatten(1) - 0.1 * left * values @ right
    Optimizer(network, Config(lr=0.1)).step(1.0)
    assert torch.allclose(weight.flatten(1), expected, atol=1e-5)


def test_a_training_step_never_reads_a_value_back_from_the_device():
    """On the meta device tensors have no values, so whatever would make a GPU wait fails."""
    config = Config(
        batch_size=2, flip=True, translate=2, mixup=1, cutmix=0.5, loss="class-balanced"
    )
    device, shares = torch.device("meta"), np.full(10, 0.1)
    network = build("fastnet").to(device)
    images, rows = np.zeros((10, 32, 32, 3), np.uint8), np.arange(10)
    optimizer, loss = Optimizer(network, config), make_loss(config, shares * 10, device)
    for batch in Batches(images.__getitem__, rows, rows, config, device).epoch(0, 0, shares):
        loss(network(batch.inputs), batch.labels).backward()
        # The fused SGD of the head and biases is one torch kernel, which meta does not have.
        for parameter in network.parameters():
            parameter.grad = parameter.grad if parameter.ndim == 4 else None
        optimizer.step(1.0)
    with pytest.raises(RuntimeError, match="meta"):
        batch.labels[0].item()


@pytest.mark.parametrize("options", [{"mixup": 1}, {"cutmix": 1}])
def test_a_mixed_image_holds_each_label_in_the_share_that_the_loss_gives_it(options):
    labels = np.arange(40) % 4
    images = np.broadcast_to(80 * labels[:, None, None, None], (40, 12, 17, 3)).astype(np.uint8)
    config, cpu = Config(batch_size=8, **options), torch.device("cpu")
    batches = Batches(images.__getitem__, np.arange(40), labels, config, cpu)
    mixed = list(batches.epoch(0, 0, np.full(4, 0.25)))
    assert min(batch.mix for batch in mixed) < 0.9
    for batch in mixed:
        expected = batch.mix * batch.labels + (1 - batch.mix) * batch.labels.roll(1)
        assert torch.allclose(batch.inputs.mean((1, 2, 3)) * 255 / 80, expected, atol=1e-4)


def test_warm_up_then_cosine():
    config = Config(epochs=15, warmup_epochs=5, schedule="cosine")
    assert [schedule(config, step, 10) for step in (0, 25, 50, 100)] == pytest.approx(
        [0.1, 0.55, 1, 0.5]
    )


def test_fastnet_starts_alike_in_both_precisions_on_a_plain_background():
    images, labels = np.zeros((160, 28, 28), np.uint8), np.arange(160) % 2
    rng = np.random.default_rng(0)
    for image, label in zip(images, labels, strict=True):
        top, left = rng.integers(3, 9, 2)
        (image.T if label else image)[top : top + 16, left : left + 6] = 255
    np.savez("a.npz", x_train=images[:128], y_train=labels[:128], x_test=images, y_test=labels)
    largest = []
    for precision in ("fp32", "bf16"):
        flags = f"--data a.npz --epochs 1 --widths 16,32,64 --precision {precision}"
        ltui("run", *flags.split(), "--name", precision)
        weights = load_file(catalog.find(precision).weights_path("model0"))
        largest.append(max(abs(w).max() for name, w in weights.items() if name.endswith("bias")))
    assert largest[1] == pytest.approx(largest[0], rel=0.5)
