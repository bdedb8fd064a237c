"""Training and correcting, beside the plain script in `reference`."""

import json
import sys
from functools import cache
from statistics import median

import numpy as np

from benchmarks.measure import command, events, measured
from engine.runs import catalog

REFERENCE_EPOCHS, SECOND_STAGE_EPOCHS = 200, 10 + 5


def devices():
    import torch

    return ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]


def timed_steps(device, quick):
    return (8 if quick else 40) * (1 if device == "cpu" else 10)


@cache
def reference(device, quick):
    """Its images per second at each stage, and its peak memory."""
    _, megabytes, output = measured(
        sys.executable, "-m", "benchmarks.reference", device, timed_steps(device, quick)
    )
    return json.loads(output) | {"megabytes": megabytes}


def _noise(settings, **sizes):
    rng, arrays = np.random.default_rng(0), {}
    for split, size in sizes.items():
        arrays[f"x_{split}"] = rng.integers(256, size=(size, 32, 32, 3), dtype=np.uint8)
        arrays[f"y_{split}"] = np.arange(size) % 10
    np.savez(settings.folder / "noise.npz", **arrays)
    return settings.folder / "noise.npz"


def resnet32(settings):
    """The same network, SGD, batch, crops and flips; the first steps of each are left out."""
    for device in devices():
        data = _noise(settings, train=128 * timed_steps(device, settings.quick), test=20)
        theirs = reference(device, settings.quick)
        for precision in ("auto", "fp32"):
            name = f"{device}-{precision}"
            flags = f"--model resnet32 --epochs 2 --device {device} --precision {precision}"
            _, megabytes = command("run", "--data", data, *flags.split(), "--name", name)
            ours = median(event["images_per_second"] for event in events(name, "steps")[2:])
            used = catalog.find(name).manifest().config["precision"]
            yield (
                f"ResNet-32, {device}, {used}",
                f"{ours:.0f} images a second, {ours / theirs['training']:.2f}× the script's"
                f" {theirs['training']:.0f}; {megabytes:.0f} MB against {theirs['megabytes']:.0f}",
            )
            if used == "fp32":
                break


def corrections(settings):
    """From the end of training to the finished report, with ResNet-32 on CIFAR-10-LT."""
    device, limit = devices()[0], settings.if_quick("--limit", 2000)
    flags = "--preset cifar10-lt --model resnet32 --epochs 1 --shifts none --name a"
    command("run", "--data", settings.source("cifar10"), *flags.split(), *limit)
    run = catalog.find("a")
    outputs, progress = run.outputs(), events("a", "progress")
    began = events("a", "epoch")[-1]["time"]
    ended = (run.path / "manifest.json").stat().st_mtime
    extracted = next(event["time"] for event in progress if event["task"].startswith("Fitting"))
    sizes = {split: len(outputs.labels(split)) for split in outputs.splits}
    on_test = (extracted - began) * sizes["test"] / sum(sizes.values())
    theirs = (
        SECOND_STAGE_EPOCHS * sizes["train"] / reference(device, settings.quick)["second stage"]
    )
    yield "The paper's second stage, extrapolated", f"{theirs:.0f} s"
    for what, ours in (("", ended - began - on_test), (", and test's", ended - began)):
        yield (
            f"All corrections, with the features of train and validation{what}",
            f"{ours:.1f} s, {theirs / ours:.1f}× as fast",
        )
