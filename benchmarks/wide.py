"""Every command, tab and API call, at a usual size and at ten times its samples and classes."""

import re
import time

import numpy as np

from benchmarks.measure import best_of, command, model_outputs, peak_megabytes
from benchmarks.terminal import Terminal
from engine.api import analyse

TABS = {
    "Explore": (r"Reliability · ECE \d", r"best on validation \d"),
    "Training": ("Learning rate",),
    "Methods": ("within noise", r"^(?!.*computed)"),
    "Uncertainty": (r"acc \d", "area", "AUPR"),
    "Map": ("features",),
    "Mistakes": ("taken for",),
    "Targets": ("accepted 100%",),
}
"""What each shows once it has something to read, and once it is complete."""


def _arrays(samples, classes):
    counts = np.geomspace(samples / classes * 4, 5, classes).astype(int)
    arrays = model_outputs(counts, samples, 256, ("train", "val", "test"), features=True)
    return arrays | {"unknown_features": np.roll(arrays["test_features"][: samples // 5], 1, 1)}


def _measure(settings, samples, classes):
    """(what, seconds, MB)."""
    arrays, name = _arrays(samples, classes), f"{samples}x{classes}"
    path = settings.folder / name
    np.savez(path, **arrays)
    for what, arguments in {
        "import": ["import", f"{path}.npz"],
        "report": ["report", name],
        "report --tau": ["report", name, "--tau", 0.7],
        "report --bins": ["report", name, "--bins", 20],
        "report -o .html": ["report", name, "-o", f"{path}.html"],
        "compare": ["compare", name, name],
        "export": ["export", name, "-o", f"{path}.pt2"],
        "ls": ["ls"],
    }.items():
        yield f"`ltui {what}`", *command(*arguments)
    with Terminal("open", name) as terminal:
        start = terminal.started
        for number, (tab, signs) in enumerate(TABS.items(), 1):
            for sign in signs:
                done = terminal.wait_for(re.compile(sign, re.DOTALL).search, 600)
            yield f"The {tab} tab", done - start, peak_megabytes(terminal.process.pid)
            terminal.settle()
            start = time.perf_counter()
            terminal.press(str(number + 1))
    yield "`ltui rm`", *command("rm", name)
    logits = model_outputs(arrays["train_counts"], samples)
    seconds, _ = best_of(1, lambda: analyse(logits).predict(logits["test_logits"]))
    yield "`analyse(logits).predict`", seconds, None


def growth(settings):
    samples = settings.scaled(25_000)
    sizes = [(300, 5), (samples // 10, 100), (samples, 1000)]
    yield "Samples × classes", "; ".join(f"{n:,} × {classes:,}" for n, classes in sizes)
    for row in zip(*(list(_measure(settings, *size)) for size in sizes), strict=True):
        yield (
            row[0][0],
            "; ".join(f"{s:.2f} s" + (f", {mb:.0f} MB" if mb else "") for _, s, mb in row),
        )
