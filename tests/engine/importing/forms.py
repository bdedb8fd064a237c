"""One model's outputs, and the means to save them in other shapes and read them back."""

import csv
from pathlib import Path

import numpy as np
from scipy.special import softmax

from engine.analysis import keys
from engine.importing.files import from_file
from engine.importing.proposal import ImportFlags


def fair_model(classes, count=300, seed=0):
    """Labels, and the exact probabilities of a model that is right about four times in five."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=count)
    logits = 1.5 * (1.5 * np.eye(classes)[labels] + rng.normal(size=(count, classes)))
    return labels, softmax(logits, axis=1)


ROCKS = np.array(["gneiss", "marl", "tuff"])
Y, P = fair_model(3)
ANSWERS = P.argmax(axis=1)
IDS = np.array([f"r{row}" for row in range(len(Y))])


def per_class(pattern, values=P, names=ROCKS):
    return {pattern.format(name): column for name, column in zip(names, values.T, strict=True)}


def saved(columns, name="a.csv", *, header=True):
    """Write columns as CSV or arrays as .npz, and one array as .npy."""
    if name.endswith(".npz"):
        np.savez(name, **columns)
    elif name.endswith(".npy"):
        np.save(name, columns)
    else:
        with open(name, "w", newline="", encoding="utf-8") as file:
            rows = list(zip(*columns.values(), strict=True))
            csv.writer(file).writerows([list(columns), *rows] if header else rows)
    return Path(name)


def read(path, **flags):
    return from_file(path, ImportFlags(**flags))


def assert_gives(imported, labels=Y, probabilities=P):
    arrays = imported.outputs.arrays
    np.testing.assert_array_equal(arrays[keys.samples("test", "labels")], labels)
    scores = arrays[keys.scores(keys.MODEL, "test")]
    np.testing.assert_allclose(softmax(scores, axis=1), probabilities, atol=1e-4)
