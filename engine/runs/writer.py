"""Writing a run. Only the holder of its lock may."""

import os
import shutil
import socket
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ..files import PARTIAL, replacing
from ..types import Array, Json
from . import liveness
from .events import EventLog
from .folder import (
    ARRAYS,
    DATA,
    EVENTS,
    LIVE,
    MANIFEST,
    MODELS,
    SCRATCH,
    STOP,
    Run,
    write_json,
)


class RunWriter:
    def __init__(self, run: Run, lock: int | None = None, manifest: Json | None = None) -> None:
        """Takes the run's lock, or takes over the descriptor that holds it."""
        self.run = run
        self.lock = liveness.acquire(run.path) if lock is None else lock
        self.manifest = manifest or run.manifest()
        self.events = EventLog(run.path / EVENTS)

    def __enter__(self) -> "RunWriter":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.events.close()
        os.close(self.lock)

    def update(self, **changes: object) -> None:
        write_json(self.run.path / MANIFEST, self.manifest | changes)
        self.manifest |= changes

    def claim(self, **changes: object) -> None:
        """Mark the run as running here, and clear what a killed writer left."""
        for folder in (ARRAYS, MODELS, SCRATCH):
            for partial in (self.run.path / folder).rglob(f"{PARTIAL}*"):
                partial.unlink()
        self.update(status="running", error=None, host=socket.gethostname(), **changes)

    def describe_data(self, data: Json) -> None:
        write_json(self.run.path / DATA, data)

    def has(self, key: str) -> bool:
        return key in self.manifest["arrays"]

    def publish(self, arrays: Mapping[str, Array]) -> None:
        """Readers see all of these arrays or none: they count once the manifest lists them."""
        for key, array in arrays.items():
            with replacing(self.run.path / ARRAYS / f"{key}.npy") as file:
                np.save(file, np.ascontiguousarray(array), allow_pickle=False)
        self.update(arrays=list(dict.fromkeys([*self.manifest["arrays"], *arrays])))

    def snapshot(self, arrays: Mapping[str, Array]) -> None:
        """The latest epoch's validation arrays, in one file so that they always agree."""
        with replacing(self.run.path / LIVE) as file:
            np.savez(file, allow_pickle=False, **arrays)

    def scratch(self, name: str) -> Path:
        """A place for what only resuming needs."""
        return self.run.path / SCRATCH / name

    def stop_requested(self) -> bool:
        return (self.run.path / STOP).exists()

    def finish(self, **changes: object) -> None:
        self.update(status="finished", **changes)
        (self.run.path / LIVE).unlink(missing_ok=True)
        shutil.rmtree(self.run.path / SCRATCH, ignore_errors=True)
