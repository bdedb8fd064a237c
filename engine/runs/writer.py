"""Writing a run. Only the holder of its lock may."""

import os
import shutil
import socket
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from ..analysis import keys
from ..analysis.texts import pack_texts
from ..files import PARTIAL, replacing
from ..types import Array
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
from .paths import check_contained
from .records import DataCard, Manifest, Status


class RunWriter:
    """Holds a run's lock, and makes every change to its files."""

    def __init__(self, run: Run, lock: int | None = None, manifest: Manifest | None = None) -> None:
        """Take the run's lock, or take over the descriptor that holds it."""
        check_contained(run.path)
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

    def move_to(self, path: Path) -> None:
        """Rename the run's folder, and go on writing there."""
        self.events.close()
        self.run = Run(self.run.path.rename(path))
        self.events = EventLog(self.run.events_path)

    def write(self, manifest: Manifest) -> None:
        write_json(self.run.path / MANIFEST, manifest)
        self.manifest = manifest

    def set_status(
        self, status: Status, error: str | None = None, *, refused: bool = False
    ) -> None:
        self.write(replace(self.manifest, status=status, error=error, refused=refused))

    def claim(self) -> None:
        """Mark the run as running in this process, and clear what a killed writer left."""
        for folder in (ARRAYS, MODELS, SCRATCH):
            for partial in (self.run.path / folder).rglob(f"{PARTIAL}*"):
                partial.unlink()
        liveness.beat(self.run.path)
        self.manifest = replace(self.manifest, host=socket.gethostname(), pid=os.getpid())
        self.set_status("running")

    def describe_data(self, data: DataCard) -> None:
        write_json(self.run.path / DATA, data)

    def has(self, key: str) -> bool:
        return key in self.manifest.arrays

    def publish(self, arrays: Mapping[str, Array]) -> None:
        """Save arrays. Readers see all of them or none: they count once the manifest lists them."""
        for key, array in arrays.items():
            stored = pack_texts(array) if keys.is_text(key) else np.ascontiguousarray(array)
            with replacing(self.run.file(f"{ARRAYS}/{key}.npy")) as file:
                # Given a real file, NumPy writes it from C, and drops the reason for a failure.
                np.save(SimpleNamespace(write=file.write), stored, allow_pickle=False)
        self._revise(list(dict.fromkeys([*self.manifest.arrays, *arrays])))

    def snapshot(self, arrays: Mapping[str, Array]) -> None:
        """Save the latest epoch's validation arrays, in one file so that they always agree."""
        with replacing(self.run.path / LIVE) as file:
            np.savez(file, allow_pickle=False, **arrays)
        self._revise(self.manifest.arrays)

    def _revise(self, arrays: list[str]) -> None:
        self.write(replace(self.manifest, arrays=arrays, revision=self.manifest.revision + 1))

    def scratch(self, name: str) -> Path:
        """A place for what only resuming needs."""
        return self.run.path / SCRATCH / name

    def stop_requested(self) -> bool:
        return (self.run.path / STOP).exists()

    def finish(self) -> None:
        self.set_status("finished")
        (self.run.path / LIVE).unlink(missing_ok=True)
        shutil.rmtree(self.run.path / SCRATCH, ignore_errors=True)
