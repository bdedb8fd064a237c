"""The presets' results, and training and inference beside plain PyTorch scripts."""

import json
import time
from statistics import mean, median

import numpy as np
from PIL import Image

from benchmarks.measure import command
from engine.data.decode import Geometry, decode
from engine.data.sources import open_source
from engine.reporting.saved import main_row, run_report
from engine.reporting.sheets import confidence_label, confidence_methods
from engine.runs import catalog


def presets(settings):
    for preset, data in (("digits-lt", None), ("mnist-lt", "mnist"), ("cifar10-lt", "cifar10")):
        seconds, reports = [], []
        for seed in range(1 if settings.quick else 3):
            source = ["--data", settings.source(data)] if data else []
            seconds.append(
                command(
                    "run", "--preset", preset, *source, "--seed", seed, "--name", f"{preset}{seed}"
                )[0]
            )
            reports.append(run_report(catalog.find(f"{preset}{seed}")))
        yield f"`{preset}`, seconds per seed", ", ".join(f"{value:.1f}" for value in seconds)
        overhead = max(
            _events(f"{preset}{n}", "epoch")[-1]["overhead"] for n in range(len(seconds))
        )
        yield "Validation, snapshots and checkpoints, of training time", f"{overhead:.1%}"
        columns = {
            row["classifier"]: [r["rows"][n] for r in reports]
            for n, row in enumerate(reports[0]["rows"])
            if row["calibrator"] == "temperature"
        }
        for name, rows in (columns | {"validation's pick": list(map(main_row, reports))}).items():
            balanced, few, ece = (
                100 * mean(row[key] for row in rows) for key in ("balanced_accuracy", "few", "ece")
            )
            yield f"{name}: balanced; few; ECE with T", f"{balanced:.2f}; {few:.1f}; {ece:.2f}"


def uncertainty(settings):
    flags = [
        "--preset",
        "cifar10-uncertainty",
        "--data",
        settings.source("cifar10"),
        *["--epochs", 1] * settings.quick,
    ]
    yield "`cifar10-uncertainty`", f"{command('run', *flags, '--name', 'a')[0] / 60:.1f} minutes"
    for row in confidence_methods(run_report(catalog.find("a"))):
        figures = (
            row["train_accuracy"],
            row["accuracy"],
            row["ece"],
            row["shifts"]["rotate90"]["ece"],
            row["shifts"]["unknown"]["auroc"],
        )
        yield (
            f"{confidence_label(row)}: train; test; ECE; ECE rotated; unknown AUROC",
            "; ".join(f"{value:.4f}" for value in figures),
        )


def _events(name, kind):
    lines = catalog.find(name).events_path.read_text().splitlines()
    return [event for event in map(json.loads, filter(None, lines)) if event["event"] == kind]


def training(settings):
    """ResNet-32 with SGD, batch 128, crops and flips; the first steps of each are left out."""
    import torch
    from torchvision import transforms

    from engine.config.options import Config
    from engine.models import factory

    steps, rng = 8 if settings.quick else 30, np.random.default_rng(0)
    images, labels = (
        rng.integers(256, size=(128 * steps + 20, 32, 32, 3), dtype=np.uint8),
        np.arange(128 * steps + 20) % 10,
    )
    np.savez(
        settings.folder / "a.npz",
        x_train=images[20:],
        y_train=labels[20:],
        x_test=images[:20],
        y_test=labels[:20],
    )
    command(
        "run",
        "--data",
        settings.folder / "a.npz",
        "--model",
        "resnet32",
        "--epochs",
        1,
        "--device",
        "cpu",
    )
    ours = median(event["images_per_second"] for event in _events("a", "steps")[2:])

    network = factory.build(Config(model="resnet32"), Geometry(32, 32), list("0123456789")).network
    augment = transforms.Compose(
        [transforms.RandomCrop(32, 4), transforms.RandomHorizontalFlip(), transforms.ToTensor()]
    )
    loader = torch.utils.data.DataLoader(
        list(zip(images, labels, strict=True)),
        128,
        drop_last=True,
        collate_fn=lambda batch: torch.utils.data.default_collate(
            [(augment(Image.fromarray(x)), y) for x, y in batch]
        ),
    )
    optimizer, stamps = torch.optim.SGD(network.parameters(), 0.1, 0.9, weight_decay=2e-4), []
    for x, y in loader:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(x), y).backward()
        optimizer.step()
        stamps.append(time.perf_counter())
    theirs = 128 / median(np.diff(stamps[2:]))
    precision = catalog.find("a").manifest()["config"]["precision"]
    yield (
        f"ResNet-32 on the CPU, {precision}",
        f"{ours:.0f} images a second, {ours / theirs:.2f}× a plain script's {theirs:.0f}",
    )


def pretrained(settings, model="resnet18.a1_in1k"):
    import timm
    import torch
    from torchvision.datasets import ImageFolder

    source, count = open_source(settings.source("cifar100")), settings.scaled(1000)
    for row in np.flatnonzero(source.splits == "test")[:count]:
        path = settings.folder / "images" / str(source.labels[row]) / f"{row}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(
            decode(source.fetch(row), Geometry(375, 500, interpolation="bicubic"))
        ).save(path)
    command(
        "eval",
        "--model",
        f"timm:{model}",
        "--data",
        settings.folder / "images",
        "--name",
        "a",
        "--device",
        "cpu",
    )
    first, *_, last = (
        event for event in _events("a", "progress") if event["task"] == "Extracting features"
    )
    ours = (last["done"] - first["done"]) / (last["time"] - first["time"])

    network = timm.create_model(model, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    start = time.perf_counter()
    with torch.no_grad():
        logits = torch.cat(
            [
                network(x)
                for x, _ in torch.utils.data.DataLoader(
                    ImageFolder(settings.folder / "images", transform), 64
                )
            ]
        )
    theirs, run = count / (time.perf_counter() - start), catalog.find("a")
    difference = np.abs(run.outputs().arrays["model0/test/joint"] - logits.numpy()).max()
    yield (
        f"timm's {model} on the CPU, {run.manifest()['config']['precision']}",
        (
            f"{ours:.0f} images a second, {ours / theirs:.2f}× a plain loop's {theirs:.0f}; logits"
            f" within {difference:.0e}"
        ),
    )
