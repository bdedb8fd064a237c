"""Many runs, long logs, and more images than should be held in memory."""

import os
import shutil
import time

import numpy as np
from PIL import Image

from benchmarks.measure import command
from benchmarks.terminal import Terminal
from engine.runs import catalog
from engine.runs.events import Began, EventLog, Stepped


def bookkeeping(settings):
    command("run", "--name", "first")
    run, count = catalog.find("first"), settings.scaled(1000)
    for number in range(count - 1):
        shutil.copytree(run.path, run.path.parent / f"copy-{number}", copy_function=os.link)
    yield f"`ltui ls`, {count:,} runs", f"{min(command('ls')[0] for _ in range(3)):.2f} s"
    with Terminal() as terminal:
        cold = terminal.wait_for("finished") - terminal.started
    with Terminal("open", "first") as terminal:
        terminal.wait_for("balanced")
        terminal.settle(1)
        start = time.perf_counter()
        terminal.press("r")
        yield (
            "The run list: from its key; from the start of the program",
            f"{terminal.wait_for('copy-') - start:.2f} s; {cold:.2f} s",
        )

    log = EventLog(run.events_path)
    steps = settings.scaled(1_000_000)
    per_line = 100
    log.write(Began(member=0, step=0, steps_per_epoch=5000, epochs=steps // 5000))
    losses = np.random.default_rng(0).random(per_line).round(4).tolist()
    for step in range(per_line, steps + 1, per_line):
        log.write(Stepped(0, step, losses, lr=0.1, images_per_second=1000, left=1))
    log.close()
    with Terminal("open", "first") as terminal:
        yield (
            f"Opening a run of {steps:,} logged steps: its figures; its loss curve",
            "; ".join(
                f"{terminal.wait_for(text) - terminal.started:.2f} s"
                for text in ("balanced", "train validation")
            ),
        )


def many_images(settings):
    count, rng = settings.scaled(100_000), np.random.default_rng(0)
    for label in range(10):
        folder = settings.folder / "images" / str(label)
        folder.mkdir(parents=True)
        Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype=np.uint8)).resize((128, 96)).save(
            folder / "0.jpg"
        )
        for number in range(1, count // 10):
            shutil.copy(folder / "0.jpg", folder / f"{number}.jpg")
    flags = ["--model", "fastnet", "--epochs", 1, "--widths", "8,16", "--stride", 4]
    seconds, megabytes = command("run", "--data", settings.folder / "images", *flags)
    yield (
        f"One epoch on {count:,} JPEG files, {count * 64 * 64 * 3 / 1e6:,.0f} MB decoded",
        f"{seconds:.0f} s; peak memory {megabytes:.0f} MB",
    )
    yield "The embedded digits, for comparison", f"peak memory {command('run')[1]:.0f} MB"
