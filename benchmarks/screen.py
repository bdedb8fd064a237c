"""The screen, through a pseudo-terminal of 120×40."""

import re
import subprocess
import sys
import time

import numpy as np
import psutil

from benchmarks.measure import best_of, command, model_outputs, peak_megabytes
from benchmarks.terminal import Terminal
from engine.runs import catalog

PARTS = {
    "bars and figures": lambda lines: (
        [line[:74] for line in lines[3:25]] + lines[37:38] + [lines[38][:52]]
    ),
    "reliability": lambda lines: [line[76:] for line in lines[3:24]],
}


def steps(terminal, count, quiet, key=None):
    """Per key: milliseconds until each part of the screen is redrawn, and the bytes."""
    records = []
    for step in range(count):
        before = PARTS["reliability"](terminal.text.splitlines())
        start = time.perf_counter()
        terminal.press(key or ("right" if step // 20 % 2 == 0 else "left"))
        pieces = [terminal.receive(10), *terminal.collect(quiet)]
        frames = []
        for arrived, data in pieces:
            terminal.show(data)
            frames.append((1000 * (arrived - start), terminal.text.splitlines()))
        bars = PARTS["bars and figures"]
        records.append(
            {
                "bars and figures": next(
                    ms for ms, lines in frames if bars(lines) == bars(frames[-1][1])
                ),
                "reliability": next(
                    (ms for ms, lines in frames if PARTS["reliability"](lines) != before),
                    frames[-1][0],
                ),
                "everything": frames[-1][0],
                "bytes": sum(len(data) for _, data in pieces),
            }
        )
    return {key: np.percentile([record[key] for record in records], 95) for key in records[0]}


def slider(settings):
    torch_time = best_of(
        3, lambda: subprocess.run([sys.executable, "-c", "import torch"], check=True)
    )[0]
    yield "`import torch`", f"{torch_time:.2f} s"
    for samples, classes in (
        (10_000, 100),
        (settings.scaled(50_000), 1000),
        (settings.scaled(20_000), settings.scaled(10_000)),
    ):
        size = f"{samples:,} × {classes:,}"
        quiet = 0.1 + samples * classes * 8e-9
        np.savez(
            settings.folder / "outputs.npz", **model_outputs(settings.counts(classes), samples)
        )
        command("import", settings.folder / "outputs.npz", "--name", samples)
        with Terminal("open", samples) as terminal:
            first, working = (
                terminal.wait_for(text) - terminal.started for text in ("Explore", "balanced")
            )
            best = (
                terminal.wait_for(lambda text: re.search(r"best on validation \d", text))
                - terminal.started
            )
            yield (
                f"{size}: first frame; working slider; best τ known",
                (
                    f"{first:.2f} s ({first / torch_time:.2f} of `import torch`); {working:.2f} s;"
                    f" {best:.2f} s"
                ),
            )
            terminal.settle(1)
            # The first move away from the model as trained fits its calibrator, once.
            terminal.press("right", "left")
            terminal.settle(1 + 4 * quiet)
            plain = steps(terminal, 40, quiet / 3)
            terminal.press("0", "c")
            terminal.settle(1 + quiet)
            warm = steps(terminal, 20, quiet)
            yield (
                f"{size}: key to bars; to reliability; to a refitted T (95th percentiles)",
                (
                    f"{max(plain['bars and figures'], warm['bars and figures']):.0f} ms;"
                    f" {max(plain['reliability'], warm['reliability']):.0f} ms;"
                    f" {warm['everything']:.0f} ms"
                ),
            )
            process = psutil.Process(terminal.process.pid)
            terminal.settle(1)
            busy = sum(process.cpu_times()[:2])
            idle = (
                sum(len(data) for _, data in terminal.collect(3)),
                (sum(process.cpu_times()[:2]) - busy) / 3,
            )
            yield (
                f"{size}: bytes a step; peak memory; idle",
                (
                    f"{max(plain['bytes'], warm['bytes']):,.0f}; {peak_megabytes(process.pid):.0f}"
                    f" MB; {idle[0]} bytes and {idle[1]:.1%} of a core"
                ),
            )
    samples = settings.scaled(50_000)
    features, weight = (np.ones((rows, 2048), np.float32) for rows in (samples, 1000))
    yield (
        f"A matrix product per τ, {samples:,} × 2,048 × 1,000",
        f"{1000 * best_of(2, lambda: (features @ weight.T).argmax(1))[0]:.0f} ms",
    )


def targets(settings):
    """Each slider of the Targets tab, and the key that changes the goal."""
    samples = settings.scaled(50_000)
    np.savez(settings.folder / "a.npz", **model_outputs(settings.counts(1000), samples))
    command("import", settings.folder / "a.npz")
    starts = {"accuracy": 90, "review": 20, "coverage": 80, "recall": 50, "precision": 50}
    with Terminal("open", "a") as terminal:
        terminal.wait_for(lambda text: re.search(r"best on validation \d", text))
        for goal in ("accuracy", "balanced"):
            terminal.settle(1)
            start = time.perf_counter()
            terminal.press("g")
            redrawn = terminal.wait_for(f"{goal.capitalize()} against τ") - start
            yield f"{samples:,} × 1,000: the goal key, to {goal}", f"{1000 * redrawn:.0f} ms"
        terminal.press("7")
        for kind, value in starts.items():
            if kind == "precision":
                # The rarest class is hardly ever answered, so this is of the most common.
                terminal.press("G")
            terminal.press("=")
            terminal.wait_for("in percent")
            terminal.settle()
            terminal.press(*str(value), "enter")
            terminal.wait_for(re.compile("promised;|refused").search)
            terminal.settle(2)
            taken = steps(terminal, 15, 0.3, "left")["everything"]
            state = "refused" if "refused" in terminal.text else "promised"
            yield f"A step of the {kind} slider, {state} (95th percentile)", f"{taken:.0f} ms"
            terminal.press("0", "down")
            terminal.settle(1)


def first_run(settings):
    with Terminal() as terminal:
        curve = terminal.wait_for(
            lambda text: re.search("[⠁-⣿]", "".join(line[:38] for line in text.splitlines()[26:36]))
        )
        finished = terminal.wait_for("finished")
        yield (
            "`ltui`, the first time: a loss curve; finished",
            f"{curve - terminal.started:.1f} s; {finished - terminal.started:.1f} s",
        )
    rng = np.random.default_rng(0)
    np.savez(
        settings.folder / "noise.npz",
        x_train=rng.integers(256, size=(8000, 32, 32, 3), dtype=np.uint8),
        y_train=np.arange(8000) % 10,
    )
    with Terminal(
        "run", "--data", settings.folder / "noise.npz", "--epochs", 100, "--name", "busy"
    ) as terminal:
        terminal.wait_for("best on validation")
        times = []
        for step in range(1, 41):
            start = time.perf_counter()
            terminal.press("right")
            times.append(terminal.wait_for(f"τ = {step / 20:.2f}") - start)
            terminal.settle(0.1)
        command("stop", catalog.find("busy").path)
    yield (
        "A key while training fills every core (95th percentile)",
        f"{1000 * np.percentile(times, 95):.0f} ms",
    )
