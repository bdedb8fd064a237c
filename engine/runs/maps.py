"""UMAP of a run's features: computed in another process, and kept with the run."""

import io
import subprocess
from contextlib import suppress

import numpy as np

from ..analysis.blocks import AbandonedError, abandoned
from ..types import Floats
from .control import engine_command
from .folder import Run


def saved_umap(run: Run, split: str) -> Floats | None:
    with suppress(ValueError, EOFError):
        return np.asarray(np.load(io.BytesIO(run.cached(f"umap-{split}.npy") or b"")))
    return None


def compute_umap(run: Run, split: str) -> Floats:
    """The position of each of the split's `map_rows`. Raises RuntimeError if UMAP fails."""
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
    run.cache(f"umap-{split}.npy", output)
    return np.asarray(np.load(io.BytesIO(output)))
