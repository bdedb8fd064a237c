"""python -m benchmarks [--quick] [--data FOLDER] [PART ...]: prints Markdown tables."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import (
    analysis,
    final_models,
    presets,
    pretrained,
    promises,
    real,
    runs,
    screen,
    statistics,
    training,
    transfer,
    wide,
)
from benchmarks.measure import Settings, hardware

PARTS = {
    "screen": screen.slider,
    "targets": screen.targets,
    "first-run": screen.first_run,
    "calibration": analysis.calibration,
    "import": analysis.importing,
    "sets": promises.sets_beside_mapie,
    "heads": analysis.heads,
    "runs": runs.bookkeeping,
    "images": runs.many_images,
    "wide": wide.growth,
    "training": training.resnet32,
    "corrections": training.corrections,
    "pretrained": pretrained.evaluation,
    **{
        name: partial(presets.results, name)
        for name in ("digits-lt", "mnist-lt", "cifar10-lt", "cifar100-lt")
    },
    "carry-over": presets.carry_over,
}
SLOW_PARTS = {
    "statistics": statistics.coverage,
    "final-models": final_models.carried_fits,
    "pick-harm": promises.pick_harm,
    "pick-power": promises.pick_power,
    "probabilities": promises.probabilities,
    "promises": promises.kept,
    "transfer": transfer.simulation,
    "clothing": real.clothing,
    **{name: partial(presets.results, name) for name in ("cifar10-lt-best", "cifar100-lt-best")},
    "cifar100-lt-frozen": partial(presets.results, "cifar100-lt-frozen", seeds=1),
    "uncertainty": presets.uncertainty,
}
"""Left out by --quick, unless they are named."""
ALL_PARTS = PARTS | SLOW_PARTS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(ALL_PARTS)}; all by default")
parser.add_argument("--quick", action="store_true", help="a tenth of the size, and one seed")
parser.add_argument(
    "--data", type=Path, help="has mnist.npz, cifar10/ and cifar100/; else they are downloaded"
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - ALL_PARTS.keys():
    parser.error(f"unknown parts: {', '.join(unknown)}")

print(hardware())
for name in arguments.parts or (PARTS if arguments.quick else ALL_PARTS):
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(LTUI_RUNS=f"{folder}/runs", LTUI_CACHE=f"{folder}/cache")
        print(f"\n| {name} | |\n| --- | --- |", flush=True)
        for what, result in ALL_PARTS[name](
            Settings(Path(folder), arguments.quick, arguments.data)
        ):
            print(f"| {what} | {result} |", flush=True)
