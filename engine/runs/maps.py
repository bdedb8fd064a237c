"""UMAP of a run's features: computed in another process, and kept with the run."""

import io
import subprocess
from contextlib import suppress

import numpy as np

from ..analysis.blocks import AbandonedError, abandoned
from ..types import Floats
from .cache import RunCache
from .control import engine_command
from .folder import Run


def saved_umap(run: Run, split: str) -> Floats | None:
    """What `compute_umap` gave for these arrays, if it has run."""
    content = RunCache(run, run.manifest()).read(f"umap-{split}")
    return np.asarray(np.load(io.BytesIO(content))) if content else None


def compute_umap(run: Run, split: str) -> Floats:
    """The position of each of the split's `map_rows`. Raises RuntimeError if UMAP fails."""
    cache = RunCache(run, run.manifest())
    command = engine_command("training.umap_map", str(run.path), split)
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        while True:
            with suppress(subprocess.TimeoutExpired):
                output, errors = process.communicate(timeout=0.1)
                break
            if abandoned.get()():
                process.kill()
                raise AbandonedError
    if process.returncode:
        raise RuntimeError(
            (errors.decode(errors="replace").strip().splitlines() or ["it was killed"])[-1]
        )
    cache.write(f"umap-{split}", output)
    return np.asarray(np.load(io.BytesIO(output)))
