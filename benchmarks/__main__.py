"""python -m benchmarks [--quick] [--data FOLDER] [PART ...]: prints Markdown tables."""

import argparse
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import analysis, models, runs, screen
from benchmarks.measure import Settings
from engine.cores import cores

PARTS = {
    "screen": screen.slider,
    "first-run": screen.first_run,
    "calibration": analysis.calibration,
    "import": analysis.importing,
    "heads": analysis.heads,
    "runs": runs.bookkeeping,
    "images": runs.many_images,
    "presets": models.presets,
    "uncertainty": models.uncertainty,
    "training": models.training,
    "pretrained": models.pretrained,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--quick", action="store_true", help="a tenth of the size, and one seed")
parser.add_argument(
    "--data", type=Path, help="has mnist.npz, cifar10/ and cifar100/; else they are downloaded"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - PARTS.keys():
    parser.error(f"unknown parts: {', '.join(unknown)}")

print(
    f"{platform.machine()}, {cores()} cores, {platform.system()}, Python"
    f" {platform.python_version()}"
)
for name in arguments.parts or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(LTUI_RUNS=f"{folder}/runs", LTUI_CACHE=f"{folder}/cache")
        print(f"\n| {name} | |\n| --- | --- |", flush=True)
        for what, result in PARTS[name](Settings(Path(folder), arguments.quick, arguments.data)):
            print(f"| {what} | {result} |", flush=True)
