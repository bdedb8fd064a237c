"""Whether what is fitted on out-of-fold scores holds for the shipped head, on fresh sources."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from engine.analysis import keys
from engine.analysis.classifiers import finished_head, fit_classifiers
from engine.analysis.evaluation import Evaluator
from engine.analysis.keys import MODEL
from engine.analysis.method import Method, Scoring
from engine.analysis.outputs import Outputs, head_arrays
from engine.analysis.reliability import reliability
from engine.analysis.tally import Tally
from engine.api import Analysis
from engine.config.options import Config
from engine.config.recipes import recipe
from engine.data.assignment import Clusters, assign_folds
from engine.data.folding import USUAL_FOLDS
from engine.errors import InputError
from engine.models.network import Backbone, Network
from engine.runs import control
from engine.training import device
from engine.training.batches import Batches
from engine.training.loop import Training, trained_head
from engine.training.reporter import Reporter

CLASSES = list("abcdefgh")
SHARES = np.geomspace(30, 1, len(CLASSES)) / np.geomspace(30, 1, len(CLASSES)).sum()
WIDTH = 128
PER_SOURCE = 4
FRESH = 20_000
SLIDING = Method(classifier="logit-adjust")

PROMISES = {
    "A recall of 0.8 for the third class": (
        {"target_recall": {"c": 0.8}},
        lambda decided, labels: np.mean(decided.answer[labels == 2] == 2) >= 0.8,
    ),
    "An accuracy of 0.9 where accepted": (
        {"target_accuracy": 0.9},
        lambda decided, labels: np.mean((decided.answer == labels)[decided.accepted]) >= 0.9,
    ),
    "At most 0.2 sent to review": (
        {"review": 0.2},
        lambda decided, labels: decided.accepted.mean() >= 0.8,
    ),
    "A coverage of 0.9, overall and as a class mean": (
        {"coverage": 0.9},
        lambda decided, labels: _least_coverage(decided.sets, labels) >= 0.9,
    ),
}
"""Each one's options, and the test of whether it was kept."""


@dataclass(frozen=True)
class Drawn:
    features: np.ndarray
    labels: np.ndarray
    sources: np.ndarray


def draw(size, means, rng):
    """Gaussian classes. A source's samples share an offset, and half of them its usual class."""
    count = size // PER_SOURCE
    sources = np.repeat(np.arange(count), PER_SOURCE)
    usual, own = (rng.choice(len(CLASSES), n, p=SHARES) for n in (count, size))
    labels = np.where(rng.random(size) < 0.5, usual[sources], own)
    noise = 0.8 * rng.normal(size=(size, WIDTH)) + 0.6 * rng.normal(size=(count, WIDTH))[sources]
    spectrum = np.geomspace(2, 0.5, WIDTH)
    return Drawn(((means[labels] + noise) * spectrum).astype(np.float32), labels, sources)


def cross_validated(pool, rng, name):
    """The outputs that a run would publish, had its backbone given these features."""
    features, labels = pool.features, pool.labels
    groups = Clusters(pool.sources, rng.random(len(labels))[pool.sources])
    folds = assign_folds(groups, labels, USUAL_FOLDS)
    energy = float(np.square(features).sum(axis=1).mean())
    config = Config(**recipe({}, pretrained=True, side=0, images=len(labels), energy=energy))
    arrays = {}
    with control.create(name, "trained", {}) as writer:
        for fold in (*range(USUAL_FOLDS), None):
            head = _trained(pool, np.flatnonzero(folds != fold), config, Reporter(writer), fold)
            arrays |= head_arrays(MODEL, "joint", head.parts, fold)
    for split in ("train", "test"):
        arrays[keys.features(MODEL, split)] = features
        fields = {"labels": labels, "groups": pool.sources, "folds": folds}
        arrays |= {keys.samples(split, field): values for field, values in fields.items()}
    outputs = Outputs(CLASSES, arrays, np.bincount(labels, minlength=len(CLASSES)))
    outputs = outputs.with_arrays(finished_head(outputs, MODEL, "joint", ["test"]))
    for fitted in fit_classifiers(outputs, Scoring()):
        outputs = outputs.with_arrays(fitted)
    return outputs


def _trained(pool, rows, config, reporter, fold):
    network = Network(Backbone(), nn.Linear(WIDTH, len(CLASSES), bias=False))
    nn.init.zeros_(network.head.weight)
    batches = Batches(pool.features[rows], rows, pool.labels[rows], config, torch.device("cpu"))
    hardware = device.choose(Config(device="cpu", precision="fp32", threads=1))
    Training(network, 0, config, hardware, reporter, batches, None, None, {}, fold, False).run()
    return trained_head(network)


def _least_coverage(sets, labels):
    covered = sets[np.arange(len(labels)), labels]
    return min(covered.mean(), np.mean(np.bincount(labels, covered) / np.bincount(labels)))


def _macro_f1(answers, labels):
    return Tally.of(answers, labels, len(CLASSES)).score("macro-f1")


def _figures(outputs, fresh):
    """Yield what the report says of the shipped model, against how it does on fresh samples."""
    analysis = Analysis.of_outputs(outputs, Scoring())
    decided = analysis.decide(fresh.features)
    true = _macro_f1(decided.answer, fresh.labels)
    yield "Macro-F1 of the shipped model on fresh sources", 100 * true
    reported = _macro_f1(analysis.answers(), outputs.labels("test"))
    yield "Its cross-validated macro-F1, less that", 100 * (reported - true)
    right = decided.answer == fresh.labels
    yield "Its ECE on fresh sources", 100 * reliability(decided.confidence, right).ece
    yield "Its mean confidence, less its accuracy", 100 * (decided.confidence - right).mean()

    # What the shipped heads would have chosen, given all the fresh samples as validation.
    given = {
        keys.features(MODEL, "val"): fresh.features,
        keys.samples("val", "labels"): fresh.labels,
    }
    carried, ideal = analysis.evaluator.fitter, Evaluator(outputs.with_arrays(given))
    at = [
        ideal.tally(Method(classifier=SLIDING.classifier, tau=fitter.tau(SLIDING)), "val")
        for fitter in (ideal.fitter, carried)
    ]
    best, reached = (tally.score("macro-f1") for tally in at)
    yield "Macro-F1 that logit-adjust's carried τ loses to the ideal τ", 100 * (best - reached)
    for classifier in ("joint", "crt", "lda"):
        method = Method(classifier=classifier, calibrator="temperature")
        ours, theirs = (f.fit(method).calibration.temperature for f in (carried, ideal.fitter))
        yield f"The carried T over the ideal T, {classifier}", ours / theirs

    for name, (options, kept) in PROMISES.items():
        try:
            yield name, kept(analysis.decide(fresh.features, **options), fresh.labels)
        except InputError:
            continue


def simulation(settings, sizes=(400, 2000), seed=0):
    draws = settings.scaled(50)
    for size in sizes:
        found = defaultdict(list)
        for index in range(draws):
            rng = np.random.default_rng([seed, size, index])
            means = rng.normal(size=(len(CLASSES), WIDTH)) * 2.8 / WIDTH**0.5
            outputs = cross_validated(draw(size, means, rng), rng, f"{size}-{index}")
            for name, value in _figures(outputs, draw(FRESH, means, rng)):
                found[name].append(value)
        yield f"**{draws} pools of {size:,} samples**", ""
        for name, values in found.items():
            if name in PROMISES:
                yield name, f"kept in {sum(values)} of the {len(values)} that promised it"
            else:
                yield name, f"{np.mean(values):.2f} ± {np.std(values) / len(values) ** 0.5:.2f}"
