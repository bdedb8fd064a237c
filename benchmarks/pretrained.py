"""`ltui eval` beside a plain float32 DataLoader loop over the same timm model."""

import sys
import time

import numpy as np
from PIL import Image
from scipy.special import softmax

from benchmarks.measure import command, events, measured
from engine.analysis.reliability import reliability
from engine.config.options import Config
from engine.data.decode import decode
from engine.data.sources import open_source
from engine.geometry import Geometry
from engine.runs import catalog

MODELS = ("resnet18.a1_in1k", "convnext_tiny.fb_in22k_ft_in1k")
SHARED_CLASSES = {
    "beaver": "n02363005", "bee": "n02206856", "camel": "n02437312", "castle": "n02980441",
    "chimpanzee": "n02481823", "cockroach": "n02233338", "cup": "n07930864",
    "hamster": "n02342885", "keyboard": "n03085013", "lawn_mower": "n03649909",
    "leopard": "n02128385", "lion": "n02129165", "mushroom": "n07734744", "orange": "n07747607",
    "otter": "n02444819", "pickup_truck": "n03930630", "plate": "n07579787",
    "porcupine": "n02346627", "skunk": "n02445715", "snail": "n01944390", "streetcar": "n04335435",
    "sweet_pepper": "n07720875", "tank": "n04389033", "television": "n04404412",
    "tiger": "n02129604", "tractor": "n04465501", "wardrobe": "n04550184",
}  # fmt: skip
"""CIFAR-100's classes that ImageNet has too, with their WordNet ids."""


def write_subset(source, folder, count):
    """As JPEG files of ImageNet's usual size."""
    names = np.array(source.classes)[source.labels]
    for row in np.flatnonzero(np.isin(names, list(SHARED_CLASSES)))[:count]:
        path = folder / SHARED_CLASSES[names[row]] / f"{row:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = decode(source.fetch(row), Geometry(375, 500, interpolation="bicubic"))
        Image.fromarray(pixels).save(path)


def evaluation(settings):
    import timm

    folder = settings.folder / "images"
    write_subset(
        open_source(Config(data=settings.source("cifar100"))), folder, settings.scaled(5000)
    )
    for model in MODELS:
        timm.create_model(model, pretrained=True)  # So that neither side is timed downloading.
        yield from _beside_a_loop(model, folder)


def _beside_a_loop(model, folder):
    name, saved = model.split(".")[0], folder.with_name("logits.npy")
    flags = ["--model", f"timm:{model}", "--data", folder, "--name", name, "--device", "cpu"]
    seconds, megabytes = command("eval", *flags)
    their_seconds, their_megabytes, output = measured(
        sys.executable, "-m", __name__, model, folder, saved
    )
    run = catalog.find(name)
    labels = run.outputs().labels("test")
    first, *_, last = (e for e in events(name, "progress") if e["task"] == "Extracting features")
    ours = (last["done"] - first["done"]) / (last["time"] - first["time"])
    count = len(labels)
    theirs = count / float(output)
    yield (
        f"timm's {model} on the CPU, {run.manifest()['config']['precision']}",
        f"{ours:.0f} images a second, {ours / theirs:.2f}× a plain loop's {theirs:.0f};"
        f" {megabytes:.0f} MB against {their_megabytes:.0f}",
    )
    yield (
        "The whole command, with thumbnails and the report",
        f"{seconds:.0f} s, {their_seconds / seconds:.2f}× as fast as the loop's program",
    )
    both = {"ltui": run.outputs().arrays["model0/test/joint"], "the loop": np.load(saved)}
    for name, logits in both.items():
        right = logits.argmax(axis=1) == labels
        ece = reliability(softmax(logits, axis=1).max(axis=1), right).ece
        yield f"Accuracy and ECE on {count:,} images, {name}", f"{right.mean():.4f}; {ece:.4f}"
    yield "The largest difference in a logit", f"{np.abs(np.subtract(*both.values())).max():.0e}"


def plain_loop(model, folder, saved):
    import timm
    import torch
    from torchvision.datasets import ImageFolder

    network = timm.create_model(model, pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    start = time.perf_counter()
    with torch.no_grad():
        loader = torch.utils.data.DataLoader(ImageFolder(folder, transform), 64)
        np.save(saved, torch.cat([network(images) for images, _ in loader]))
    print(time.perf_counter() - start)


if __name__ == "__main__":
    plain_loop(*sys.argv[1:])
