"""Inputs, and the plain float64 answers that ltui's fast paths are held to."""

import json
import os
import subprocess
import time
import zlib

import numpy as np
from PIL import Image
from scipy.special import softmax

from benchmarks.terminal import LTUI
from engine.analysis.evaluation import Evaluator
from engine.analysis.method import Scoring
from engine.api import Analysis
from engine.importing.arrays import from_arrays
from engine.importing.saving import save


def ltui(*arguments, status=0, env=None):
    done = subprocess.run(
        [LTUI, *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        timeout=200,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def report(run, *flags):
    return json.loads(ltui("report", run, "--json", *flags).stdout)


def run_report(run, split=None):
    return Analysis.of_run(run).report(split)


def row(results, classifier="joint", calibrator="none", inference="softmax"):
    wanted = (inference, classifier, calibrator)
    return next(
        r for r in results["rows"] if (r["inference"], r["classifier"], r["calibrator"]) == wanted
    )


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def long_tailed(classes=10, samples=600, width=16, seed=0, bias=False, features=False):
    """The outputs of a head whose weights grow with their class's count."""
    rng = np.random.default_rng(seed)
    counts = np.geomspace(300, 4, classes).astype(int)
    means = rng.normal(size=(classes, width))
    means /= np.linalg.norm(means, axis=1, keepdims=True)
    arrays = {"weight": (means * counts[:, None] ** 0.2).astype(np.float32), "train_counts": counts}
    if bias:
        arrays["bias"] = rng.normal(0, 0.3, classes).astype(np.float32)
    splits = {"val": np.arange(samples) % classes, "test": np.arange(samples) % classes}
    if features:
        splits["train"] = np.repeat(np.arange(classes), counts)
    for split, labels in splits.items():
        x = (3 * means[labels] + rng.normal(size=(len(labels), width))).astype(np.float32)
        arrays[f"{split}_labels"] = labels
        if features:
            arrays[f"{split}_features"] = x
        if split != "train":
            arrays[f"{split}_logits"] = x @ arrays["weight"].T + arrays.get("bias", np.float32(0))
    return arrays


def evaluator_of(arrays, scoring=None):
    return Evaluator(from_arrays({k: np.asarray(v) for k, v in arrays.items()}).outputs, scoring)


def saved_run(arrays, name="imported", **scoring):
    imported = from_arrays({k: np.asarray(v) for k, v in arrays.items()})
    run, worker = save(imported, name, "arrays", Scoring(**scoring))
    assert worker is None or worker.wait(120) == 0
    return run


def plain_scores(arrays, split, classifier, tau):
    z = arrays[f"{split}_logits"].astype(np.float64)
    if classifier == "logit-adjust":
        return z - tau * np.log(arrays["train_counts"] / arrays["train_counts"].sum())
    norms = np.linalg.norm(arrays["weight"].astype(np.float64), axis=1)
    return z / np.where(norms > 0, norms, 1) ** tau


def plain_ece(scores, labels, bins=15):
    p = softmax(scores, axis=1)
    confidence, right = p.max(axis=1), p.argmax(axis=1) == labels
    inside = [(confidence > b / bins) & (confidence <= (b + 1) / bins) for b in range(bins)]
    return sum(abs((confidence - right)[rows].sum()) for rows in inside) / len(labels)


def write_image(path, label=0, seed=0, size=(16, 16)):
    """A noisy picture whose colour tells its class."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng([label, seed]).integers(0, 90, (*size, 3))
    pixels[..., label % 3] += 150
    Image.fromarray(pixels.astype(np.uint8)).save(path)
    return path


def write_classes(root, counts, size=(16, 16)):
    """Folders of different names get different images, so that no split is a copy of another."""
    first = zlib.crc32(os.fsencode(root.name))
    for label, (name, count) in enumerate(counts.items()):
        for index in range(count):
            write_image(root / name / f"{index}.png", label, first + index, size)
    return root
