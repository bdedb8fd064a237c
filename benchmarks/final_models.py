"""Whether calibration and promises that are carried to a retrained network hold on fresh images."""

from collections import defaultdict

import numpy as np
import torch

from engine.analysis.reliability import reliability
from engine.analysis.tally import Tally
from engine.api import Analysis
from engine.config.options import Config
from engine.config.request import resolve
from engine.data.augment import to_float
from engine.data.sources import open_source
from engine.errors import InputError
from engine.export.backbones import Backbones
from engine.runs import control
from engine.training.pipeline import run_model
from engine.training.reporter import Reporter

SHARES = np.geomspace(10, 1, 10) / np.geomspace(10, 1, 10).sum()
POOL, FRESH = 1000, 10_000
SMALL = {"widths": "16,32", "epochs": 8, "shifts": "none", "precision": "fp32"}
WAYS = {"Held out": {}, "`--final`": {"final": True}, "`--folds 5`": {"folds": 5}}

PROMISES = {
    "At most 0.2 sent to review": (
        {"review": 0.2},
        lambda decided, labels: decided.accepted.mean() >= 0.8,
    ),
    "A recall of 0.8 for the third class": (
        {"target_recall": {"2": 0.8}},
        lambda decided, labels: np.mean(decided.answer[labels == 2] == 2) >= 0.8,
    ),
    "An accuracy of 0.95 where accepted": (
        {"target_accuracy": 0.95},
        lambda decided, labels: np.mean((decided.answer == labels)[decided.accepted]) >= 0.95,
    ),
}
"""Each one's options, and the test of whether it was kept."""


def _draw(labels, rng):
    """The rows of a long-tailed pool, and of other images with the same class shares."""
    pool, fresh = [], []
    for label, share in enumerate(SHARES):
        rows = rng.permutation(np.flatnonzero(labels == label))
        pool.extend(rows[: round(POOL * share)])
        fresh.extend(rows[-round(FRESH * share) :])
    return pool, fresh


def _figures(analysis, images, labels):
    """Yield how the shipped model does on fresh images."""
    features = Backbones(analysis.run, "softmax")(to_float(images)).detach().numpy()
    decided = analysis.decide(features)
    right = decided.answer == labels
    true = Tally.of(decided.answer, labels, len(SHARES)).score("macro-f1")
    yield "Macro-F1 on fresh images", 100 * true
    yield "The reported macro-F1, less that", 100 * (analysis.headline().score - true)
    yield "ECE on fresh images", 100 * reliability(decided.confidence, right).ece
    yield "Mean confidence, less accuracy", 100 * (decided.confidence - right).mean()
    for name, (options, kept) in PROMISES.items():
        try:
            yield name, kept(analysis.decide(features, **options), labels)
        except InputError:
            continue


def carried_fits(settings):
    mnist = open_source(Config(data=settings.source("mnist")))
    halved = mnist.pixels.reshape(-1, 14, 2, 14, 2, 1).mean((2, 4)).astype(np.uint8)
    found = {way: defaultdict(list) for way in WAYS}
    for seed in range(settings.scaled(20)):
        pool, fresh = _draw(mnist.labels, np.random.default_rng(seed))
        path = settings.folder / f"{seed}.npz"
        np.savez(path, x_train=halved[pool], y_train=mnist.labels[pool])
        for number, (way, flags) in enumerate(WAYS.items()):
            request = resolve(None, None, SMALL | flags | {"data": str(path), "seed": seed})
            with control.create(f"{seed}-{number}", "trained", request) as writer:
                run_model(Reporter(writer))
            images, labels = torch.from_numpy(halved[fresh]), mnist.labels[fresh]
            for name, value in _figures(Analysis.of_run(writer.run), images, labels):
                found[way][name].append(value)
    for way, figures in found.items():
        yield f"**{way}**", ""
        for name, values in figures.items():
            if name in PROMISES:
                yield name, f"kept in {sum(values)} of the {len(values)} that promised it"
            else:
                error = np.std(values, ddof=1) / len(values) ** 0.5
                yield name, f"{np.mean(values):.2f} ± {error:.2f}"
