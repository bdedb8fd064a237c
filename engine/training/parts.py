"""Ensemble members and folds that other jobs trained, each in a small run inside this one."""

import time

from ..analysis import keys
from ..files import copy_file
from ..runs import control
from ..runs.folder import Run
from .reporter import Reporter


def completed(reporter: Reporter, part: Run, name: str) -> bool:
    """Wait for a part if it is training, and tell whether its arrays can be used.

    A part that is still queued is cancelled: it may be waiting for this very job's place.
    """
    if not part.path.exists():
        return False
    while (status := part.state().status) == "running":
        reporter.progress(f"Waiting for {name}", 0, 1)
        time.sleep(0.5)
    if status == "queued":
        control.request_stop(part)
    whole = reporter.writer.run
    return status == "finished" and part.data().fingerprint == whole.data().fingerprint


def adopt(reporter: Reporter, index: int) -> bool:
    """Take member `index` from its part; False if no part has it."""
    writer, member = reporter.writer, keys.model(index)
    part = writer.run.part(index)
    if not completed(reporter, part, f"model {index + 1}"):
        return False
    if (weights := part.weights_path(member)).exists():
        copy_file(weights, writer.run.weights_path(member))
    arrays = part.outputs().arrays
    writer.publish({key: arrays[key] for key in arrays if keys.belongs_to(key, member)})
    part.discard_bulk()
    return True
