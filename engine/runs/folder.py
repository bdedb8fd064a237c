"""Reading a run. Any number of readers may, and none needs to write."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote
from zipfile import BadZipFile

import msgspec
import numpy as np

from ..analysis import keys
from ..analysis.outputs import Outputs
from ..analysis.shipping import Choice
from ..analysis.texts import unpack_texts
from ..errors import InputError, cause
from ..files import replacing
from ..types import Array
from . import liveness
from .events import PARTS, History
from .liveness import STOP as STOP
from .migrations import Format1Choice, current_card, current_manifest
from .paths import inside
from .records import FORMAT, DataCard, Manifest

MANIFEST, DATA, CHOICE = "manifest.json", "data.json", "choice.json"
EVENTS, LIVE, LOG = "events.jsonl", "live.npz", "worker.log"
ARRAYS, CACHE, SCRATCH, MODELS = "arrays", "cache", "scratch", "models"

T = TypeVar("T")


class DamagedRunError(InputError):
    """A folder that is not a run, or no longer a whole one."""


class NewerRunError(InputError):
    """A run in a format that this release does not know."""


@dataclass(frozen=True)
class Run:
    """A run's folder."""

    path: Path

    @property
    def name(self) -> str:
        return unquote(self.path.name)

    def file(self, name: str) -> Path:
        """The path of something in the folder. One that leads out of it is refused."""
        try:
            return inside(self.path, name)
        except OSError as error:
            raise DamagedRunError(f"run '{self.name}' is damaged: {cause(error)}") from None

    def manifest(self) -> Manifest:
        """The manifest as it was last written, in today's format."""
        content = self._json(MANIFEST)
        version = content.get("ltui_format")
        if not isinstance(version, int) or version < 1:
            raise DamagedRunError(f"{self.path} is not an ltui run: its {MANIFEST} is not ours")
        if version > FORMAT:
            raise NewerRunError(
                f"run '{self.name}' is in format version {version}, "
                f"and this ltui reads up to {FORMAT}; upgrade ltui"
            )
        return current_manifest(self._typed(MANIFEST, content, Manifest))

    def state(self) -> Manifest:
        """The manifest, with the status that it would have if a dead worker could write."""
        manifest = self.manifest()
        if manifest.active and not liveness.is_alive(self.path, manifest):
            # The worker may have finished between the two looks.
            manifest = self.manifest()
            if manifest.status == "queued" and (self.path / STOP).exists():
                return replace(manifest, status="stopped")
            if manifest.active:
                return replace(manifest, status="interrupted", error=self._last_words())
        return manifest

    def data(self) -> DataCard:
        """Classes, counts and preprocessing; blank until the worker has read the images."""
        if not (self.path / DATA).exists() and not has_model(self.manifest()):
            return DataCard()
        return current_card(self._typed(DATA, self._json(DATA), DataCard))

    @property
    def events_path(self) -> Path:
        return self.path / EVENTS

    def history(self) -> History:
        return History(self.events_path).update()

    def outputs(self) -> Outputs:
        """The published arrays and, until there are final ones, the latest epoch's."""
        return self.snapshot()[1]

    def snapshot(self) -> tuple[Manifest, Outputs]:
        """The run's state, and the outputs that go with it."""
        live: dict[str, Array] = {}
        # Read first: the live arrays are removed only after the final ones are published.
        with suppress(OSError, BadZipFile, EOFError, ValueError), np.load(self.file(LIVE)) as file:
            live = dict(file)
        state, data = self.state(), self.data()
        return state, Outputs(
            data.classes,
            _StoredArrays(self, state.arrays, {} if has_model(state) else live),
            None if data.train_counts is None else np.array(data.train_counts),
            data.groups,
            data.input == "probabilities",
            data.roles,
        )

    def weights_path(self, member: str) -> Path:
        return self.file(f"{MODELS}/{member}.safetensors")

    def part(self, index: int, fold: int | None = None) -> "Run":
        """Where another job trains one member of this run's ensemble, or that without a fold."""
        name = index if fold is None else f"{index}-fold{fold}"
        return Run(self.file(f"{PARTS}/{name}"))

    def parts(self) -> list["Run"]:
        manifests = self.file(PARTS).glob(f"*/{MANIFEST}")
        return [Run(self.file(f"{PARTS}/{path.parent.name}")) for path in manifests]

    def discard_bulk(self) -> None:
        """Delete the arrays and weights of an adopted part. Its log stays, for the curves."""
        for folder in (ARRAYS, MODELS):
            shutil.rmtree(self.path / folder, ignore_errors=True)

    def choice(self) -> Choice | None:
        """The user's saved choice, if there is one."""
        if not (self.path / CHOICE).exists():
            return None
        content = self._json(CHOICE)
        if "goal" not in content:
            return self._typed(CHOICE, content, Format1Choice).current(self.manifest())
        return self._typed(CHOICE, content, Choice)

    def save_choice(self, choice: Choice | None) -> None:
        """Keep a choice with the run, or with None, drop it."""
        try:
            if choice is None:
                (self.path / CHOICE).unlink(missing_ok=True)
            else:
                write_json(self.path / CHOICE, choice)
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {cause(error)}") from None

    def _json(self, name: str) -> dict[str, object]:
        try:
            content = json.loads(inside(self.path, name).read_bytes())
        except (OSError, ValueError) as error:
            if not self.path.exists():
                raise DamagedRunError(f"{self.path} is gone; `ltui ls` lists the runs") from None
            message = f"{self.path} is not a whole ltui run: {name}: {cause(error)}"
            raise DamagedRunError(message) from None
        if not isinstance(content, dict):
            raise DamagedRunError(f"{self.path} is not an ltui run: its {name} is not ours")
        return content

    def _typed(self, name: str, content: dict[str, object], kind: type[T]) -> T:
        try:
            return msgspec.convert(content, kind)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise DamagedRunError(f"{self.path} is not a whole ltui run: {name}: {error}") from None

    def _last_words(self) -> str:
        with suppress(OSError, IndexError):
            last = inside(self.path, LOG).read_text(errors="replace").strip().splitlines()[-1]
            return f"the worker died; its last output was: {last[:200]}"
        return (
            "the worker died without a word: it was killed, perhaps for lack of memory, or its"
            " machine restarted"
        )


def has_model(manifest: Manifest) -> bool:
    """Whether a model's final answers are published, and not just an epoch's."""
    return manifest.kind == "imported" or any(
        keys.belongs_to(key, keys.MODEL) for key in manifest.arrays
    )


def write_json(path: Path, record: object) -> None:
    # Unlike msgspec, json can escape the bytes of a file name that is not UTF-8.
    with replacing(path) as file:
        file.write(json.dumps(msgspec.to_builtins(record), indent=1).encode())


class _StoredArrays(Mapping[str, Array]):
    """Each array is memory-mapped when it is first asked for."""

    def __init__(self, run: Run, published: list[str], live: dict[str, Array]) -> None:
        self._run = run
        self._keys = dict.fromkeys([*published, *live])
        self._open = live

    def __getitem__(self, key: str) -> Array:
        if key not in self._keys:
            raise KeyError(key)
        if key not in self._open:
            try:
                stored = np.asarray(np.load(inside(self._run.path, f"{ARRAYS}/{key}.npy"), "r"))
            except (OSError, ValueError, EOFError) as error:
                message = f"run '{self._run.name}' is damaged: array {key}: {cause(error)}"
                raise DamagedRunError(message) from None
            self._open[key] = unpack_texts(stored) if keys.is_text(key) else stored
        return self._open[key]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
