"""Too little memory, half precision, and resuming on another machine."""

import errno
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from engine.config.options import Config
from engine.errors import InputError
from engine.models.network import Backbone, Extractor, Network, Normalise
from engine.runs import control
from engine.training import device, resuming
from engine.training.descent import Descent
from engine.training.device import Hardware
from engine.training.extract import features_by_batch
from engine.training.optimizer import Optimizer
from engine.training.reporter import Reporter
from ltui.commands import follow, train
from tests.engine.training.in_process import started, worked
from tests.helpers import write_classes

CPU = torch.device("cpu")
PIXELS = np.random.default_rng(0).integers(256, size=(50, 4, 4, 1), dtype=np.uint8)
QUICK = {"epochs": 4, "widths": "8,8", "shifts": "none", "batch_size": 32}


def extracted(*layers, precision="fp32"):
    extractor = Extractor(nn.Sequential(nn.Flatten(), *layers), torch.empty(0))
    hardware = Hardware(CPU, precision)
    batches = features_by_batch(extractor, PIXELS.__getitem__, np.arange(50), hardware)
    return np.concatenate(list(batches), axis=1)[0]


class Cramped(nn.Module):
    def __init__(self, room):
        super().__init__()
        self.room, self.failures = room, 0

    def forward(self, x):
        if len(x) > self.room:
            self.failures += 1
            torch.empty(2**60, dtype=torch.uint8)
        return x


def test_scoring_halves_its_batch_until_it_fits():
    layer = Cramped(7)
    assert extracted(layer) == pytest.approx(PIXELS.reshape(50, -1) / 255)
    assert layer.failures == 3, "at 50, 25 and 12 images"
    with pytest.raises(RuntimeError, match="allocate memory"):
        extracted(Cramped(0))


def test_features_too_large_for_fp16_are_computed_in_fp32():
    layer = nn.Linear(16, 1, bias=False)
    nn.init.constant_(layer.weight, 5e4)
    expected = PIXELS.reshape(50, -1).sum(1) / 255 * 5e4
    assert extracted(layer, precision="fp16")[:, 0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("slope", "moved"), [(1e-8, 1e-8), (1e4, 0)])
def test_fp16_keeps_tiny_gradients_and_skips_those_that_overflow(slope, moved):
    network = Network(Backbone(Normalise([0], [1])), nn.Linear(1, 1, bias=False))
    nn.init.zeros_(network.head.weight)
    hardware = Hardware(CPU, "fp16")
    descent = Descent(Optimizer(network, Config(optimizer="sgd", lr=1)), hardware)
    with hardware.autocast():
        output = network.head(torch.ones(1, 1))
    descent.lower(output.float().sum() * slope, 1)
    assert -network.head.weight.item() == pytest.approx(moved, rel=0.01)
    assert network.head.weight.grad is None


def test_training_that_runs_out_of_memory_goes_on_with_the_batch_size_that_it_names(monkeypatch):
    lower, steps = Descent.lower, []

    def fail_after_a_stop(self, loss, share):
        if steps == ["resumed"]:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        steps.append(share)
        lower(self, loss, share)

    monkeypatch.setattr(Descent, "lower", fail_after_a_stop)
    monkeypatch.setattr("engine.training.loop.CHECKPOINT_PERIOD", 0)
    with monkeypatch.context() as patch:
        halfway = property(lambda _: bool(steps) and steps[-1] < 0.5, lambda *_: None)
        patch.setattr(Reporter, "stopping", halfway, raising=False)
        run = started(**QUICK, schedule="linear", warmup_epochs=0)
    before, stopped_at = run.history().members[0], steps[-1]
    steps[:] = ["resumed"]
    assert worked(control.reopen(run)).state().error.endswith("resume it with --batch-size 16")

    steps.clear()
    monkeypatch.setattr(control, "launch", worked)
    monkeypatch.setattr(follow, "see_through", lambda *_, **__: None)
    slurm = dict.fromkeys(["slurm", "partition", "gpus", "cpus", "memory", "time"])
    with pytest.raises(InputError, match="batch_size cannot be"):
        train.resume("a", batch_size="1", **slurm)
    train.resume("a", batch_size="16", **slurm)
    after = run.history().members[0]
    assert run.state().status == "finished"
    assert steps[0] == pytest.approx(stopped_at, abs=0.06), "the schedule goes on where it was"
    assert after.steps_per_epoch >= 2 * before.steps_per_epoch
    assert len(after.loss) == 4 * after.steps_per_epoch
    assert None not in after.loss


@pytest.mark.parametrize(("asked", "resumed"), [({}, "fp32"), ({"precision": "bf16"}, "bf16")])
def test_bf16_is_not_emulated_unless_it_was_asked_for(monkeypatch, asked, resumed):
    monkeypatch.setattr(device, "_cpu_has_bf16", lambda: False)
    with control.create("a", "trained", asked) as writer:
        writer.write(replace(writer.manifest, config={"precision": "bf16", "device": "cpu"}))
        resuming.fit_to_machine(Reporter(writer))
    assert writer.run.manifest().config["precision"] == resumed
    assert len(writer.run.history().notes) == (resumed == "fp32")


def test_too_little_memory_for_a_model_is_not_blamed_on_its_hub(monkeypatch):
    monkeypatch.setattr("timm.create_model", lambda *_, **__: torch.empty(2**60, dtype=torch.uint8))
    assert started(model="timm:test_resnet").state().error.startswith("there is too little memory")


def test_a_whole_run_needs_no_locks(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", refuse)
    write_classes(Path("data"), {"a": 20, "b": 20})
    state = started(data="data", **QUICK).state()
    assert (state.status, state.error) == ("finished", None)
