"""Going on with a run on another machine, or with another batch size."""

from dataclasses import replace
from pathlib import Path

from safetensors import safe_open

from ..models.devices import find_device
from .device import fastest
from .reporter import Reporter

PER_EPOCH = "steps_per_epoch"
"""The name of that number in a checkpoint."""


def fit_to_machine(reporter: Reporter) -> None:
    """Say why a GPU stays idle, and drop a half precision that ltui chose for other hardware."""
    manifest = reporter.writer.manifest
    placement = find_device(manifest.config.get("device", "auto"))
    if placement.note:
        reporter.note(placement.note)
    was_left_open = (manifest.request or {}).get("precision", "auto") == "auto"
    then, now = manifest.config.get("precision"), fastest(placement.device)
    if was_left_open and then in ("bf16", "fp16") and then != now:
        reporter.writer.write(replace(manifest, config=manifest.config | {"precision": now}))
        reporter.note(f"This run began in {then}, and goes on in {now}, which suits this hardware")


def resumed_step(checkpoint: Path, step: int, per_epoch: int) -> int:
    """The step that is as far through training as a checkpoint's, at today's batch size."""
    if not step:
        return 0
    with safe_open(checkpoint, "pt") as saved:
        names = saved.keys()
        then = int(saved.get_tensor(PER_EPOCH)) if PER_EPOCH in names else per_epoch
    return step * per_epoch // then
