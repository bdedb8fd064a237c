"""Timing, memory, and generated inputs."""

import json
import platform
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from benchmarks.terminal import LTUI
from engine import api
from engine.cores import cores
from engine.runs import catalog


@dataclass(frozen=True)
class Settings:
    folder: Path
    quick: bool
    data: Path | None

    def scaled(self, size):
        return size // 10 if self.quick else size

    def if_quick(self, *flags):
        return list(flags) if self.quick else []

    def source(self, name):
        """A copy in the data folder or from Debian; else the name, which downloads it."""
        copies = [self.data / f"{name}.npz", self.data / name] if self.data else []
        copies.append(Path("/usr/share/datasets", name))
        return next((str(path.resolve()) for path in copies if path.exists()), name)

    def counts(self, classes):
        """ImageNet-LT's if the data folder has them; else a tail with the same ends."""
        real = self.data and self.data / "imagenet_lt_train_counts.json"
        counts = (
            json.loads(real.read_text())
            if real and real.exists()
            else 4 + 1276 * (np.geomspace(1, 1e-5, 1000) + 0.06 * np.linspace(1, 0, 1000))
        )
        return np.resize(counts, classes).astype(int)


def best_of(repeats, work):
    """The shortest time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def measured(*arguments):
    """A program's seconds, the peak resident MB of its largest process, and its output."""
    # A child inherits its parent's peak, so the command starts from a small process.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    output, _, last = f"\n{done.stdout}".rstrip().rpartition("\n")
    seconds, kilobytes = map(float, last.split())
    return seconds, kilobytes / 1e3, output


def command(*arguments):
    """Seconds and peak MB of an ltui command."""
    return measured(LTUI, *arguments)[:2]


def events(name, kind):
    lines = catalog.find(name).events_path.read_text().splitlines()
    return [event for event in map(json.loads, filter(None, lines)) if event["event"] == kind]


def results_of(name):
    return api.open(name).results()


def hardware():
    import torch

    from engine.config.options import Config
    from engine.training.device import choose

    info = Path("/proc/cpuinfo").read_text()
    cpu = re.search(r"model name\s*: (.*)|$", info)[1] or platform.machine()
    return ", ".join(
        [
            f"{cores()} cores of {cpu}",
            torch.backends.cpu.get_cpu_capability(),
            choose(Config(device="cpu")).precision,
            f"{psutil.virtual_memory().total / 2**30:.0f} GB",
            torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU",
            f"Python {platform.python_version()}",
            f"torch {torch.__version__}",
        ]
    )


def peak_megabytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


def model_outputs(counts, samples, width=128, splits=("val", "test"), features=False):
    """Of a head whose weights grow with their class's count, right about half of the time."""
    rng, classes = np.random.default_rng(0), len(counts)
    means = rng.standard_normal((classes, width), np.float32) / np.float32(width**0.5)
    weight = means * (counts[:, None] ** 0.15).astype(np.float32)
    arrays = {"weight": weight, "train_counts": counts}
    for split in splits:
        labels = (
            np.repeat(np.arange(classes), counts)
            if split == "train"
            else np.arange(samples) % classes
        )
        x = rng.standard_normal((len(labels), width), np.float32)
        x += 3.7 * means[labels]
        arrays[f"{split}_labels"] = labels
        arrays |= {f"{split}_features": x} if features else {f"{split}_logits": x @ weight.T}
    return arrays
