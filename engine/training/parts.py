"""Ensemble members that other jobs trained, each in a small run inside this one."""

import time

from ..analysis import keys
from ..files import copy_file
from ..runs import control
from .reporter import Reporter


def adopt(reporter: Reporter, index: int) -> bool:
    """Take member `index` from its part, waiting if that is training; False if there is none.

    A part that is still queued is cancelled: it may be waiting for this very job's place.
    """
    writer, member = reporter.writer, keys.model(index)
    part = writer.run.part(index)
    if not part.path.exists():
        return False
    while (status := part.state().status) == "running":
        reporter.progress(f"Waiting for model {index + 1}", 0, 1)
        time.sleep(0.5)
    if status == "queued":
        control.request_stop(part)
    if status != "finished" or part.data().fingerprint != writer.run.data().fingerprint:
        return False
    if (weights := part.weights_path(member)).exists():
        copy_file(weights, writer.run.weights_path(member))
    arrays = part.outputs().arrays
    writer.publish({key: arrays[key] for key in arrays if keys.belongs_to(key, member)})
    part.discard_bulk()
    return True
