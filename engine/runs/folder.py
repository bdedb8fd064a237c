"""Reading a run. Any number of readers may, and none needs to write."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from urllib.parse import unquote
from zipfile import BadZipFile

import numpy as np

from ..analysis.evaluation import Method
from ..analysis.outputs import MODEL, Outputs
from ..errors import InputError, first_line
from ..files import replacing
from ..types import Array, Json
from . import liveness
from .events import PARTS, History

FORMAT = 1
MANIFEST, DATA, CHOICE = "manifest.json", "data.json", "choice.json"
EVENTS, LIVE, LOG, STOP = "events.jsonl", "live.npz", "worker.log", "stop"
ARRAYS, CACHE, SCRATCH, MODELS = "arrays", "cache", "scratch", "models"
ACTIVE = ("queued", "running")


class DamagedRunError(InputError):
    """A folder that is not a run, or no longer a whole one."""


class NewerRunError(InputError):
    """A run in a format that this release does not know."""


@dataclass(frozen=True)
class Choice:
    """What the user settled on, and the split that was on screen when they did."""

    method: Method
    split: str
    threshold: float | None = None
    mix: str = "split"

    @classmethod
    def from_json(cls, saved: Json) -> "Choice":
        return cls(Method(**saved["method"]), saved["split"], saved["threshold"], saved["mix"])

    @property
    def exported(self) -> Method:
        """With a temperature unless it has another calibrator: τ alone distorts confidence badly.

        A threshold keeps the confidences that it was set on.
        """
        if self.method.calibrator != "none" or self.threshold:
            return self.method
        return replace(self.method, calibrator="temperature")


@dataclass(frozen=True)
class Run:
    path: Path

    @property
    def name(self) -> str:
        return unquote(self.path.name)

    def manifest(self) -> Json:
        manifest = self._json(MANIFEST)
        version = manifest.get("ltui_format")
        if isinstance(version, int) and version > FORMAT:
            raise NewerRunError(
                f"run '{self.name}' is in format version {version}, "
                f"and this ltui reads up to {FORMAT}; upgrade ltui"
            )
        kinds = {"status": str, "kind": str, "created": float, "config": dict, "arrays": list}
        if version != FORMAT or not all(isinstance(manifest.get(k), t) for k, t in kinds.items()):
            raise DamagedRunError(f"{self.path} is not an ltui run: its {MANIFEST} is not ours")
        return manifest

    def state(self) -> Json:
        """The manifest, with the status that it would have if a dead worker could write."""
        manifest = self.manifest()
        if manifest["status"] in ACTIVE and not liveness.is_alive(self.path, manifest):
            # The worker may have finished between the two looks.
            manifest = self.manifest()
            if manifest["status"] == "queued" and (self.path / STOP).exists():
                manifest["status"] = "stopped"
            elif manifest["status"] in ACTIVE:
                manifest |= {"status": "interrupted", "error": self._last_words()}
        return manifest

    def data(self) -> Json:
        """Classes, counts and preprocessing; empty until the worker has read the images."""
        return self._json(DATA) if (self.path / DATA).exists() else {}

    @property
    def events_path(self) -> Path:
        return self.path / EVENTS

    def history(self) -> History:
        return History(self.events_path).update()

    def revision(self) -> tuple[int, int]:
        """Changes whenever `outputs` would. Its second part is 0 but for a live snapshot."""
        keys, live = self.manifest()["arrays"], 0
        with suppress(OSError):
            live = 0 if _has_model(keys) else (self.path / LIVE).stat().st_mtime_ns
        return len(keys), live

    def outputs(self, *, live: bool = True) -> Outputs:
        """The published arrays and, until there are final ones, the latest epoch's."""
        snapshot: dict[str, Array] = {}
        # Read first: the snapshot is removed only after the final arrays are published.
        with suppress(OSError, BadZipFile, EOFError, ValueError), np.load(self.path / LIVE) as file:
            snapshot = dict(file)
        keys, data = self.manifest()["arrays"], self.data()
        if not live or _has_model(keys):
            snapshot = {}
        counts = data.get("train_counts")
        return Outputs(
            data.get("classes", []),
            _StoredArrays(self, keys, snapshot),
            None if counts is None else np.array(counts),
            tuple(data.get("groups", Outputs.group_limits)),
            data.get("input") == "probabilities",
        )

    def scored_outputs(self) -> Outputs:
        """`outputs`, or an error if there is nothing to score yet."""
        outputs, state = self.outputs(), self.state()
        if not outputs.splits:
            cause = f": {state['error']}" if state.get("error") else ""
            raise InputError(f"run '{self.name}' has no results; it is {state['status']}{cause}")
        return outputs

    def weights_path(self, member: str) -> Path:
        return self.path / MODELS / f"{member}.safetensors"

    def part(self, index: int) -> "Run":
        """Where another job trains one member of this run's ensemble."""
        return Run(self.path / PARTS / str(index))

    def parts(self) -> list["Run"]:
        return [Run(path.parent) for path in self.path.glob(f"{PARTS}/*/{MANIFEST}")]

    def discard_bulk(self) -> None:
        """Of a part that has been adopted; its log stays, for the curves."""
        for folder in (ARRAYS, MODELS):
            shutil.rmtree(self.path / folder, ignore_errors=True)

    def choice(self) -> Choice | None:
        if not (self.path / CHOICE).exists():
            return None
        saved = self._json(CHOICE)
        try:
            return Choice.from_json(saved)
        except (KeyError, TypeError):
            raise DamagedRunError(f"{self.path / CHOICE} is damaged; delete it") from None

    def save_choice(self, choice: Choice | None) -> None:
        """Raises OSError in a read-only run."""
        if choice is None:
            (self.path / CHOICE).unlink(missing_ok=True)
        else:
            write_json(self.path / CHOICE, asdict(choice))

    def cached(self, name: str) -> bytes | None:
        try:
            return (self.path / CACHE / name).read_bytes()
        except OSError:
            return None

    def cache(self, name: str, content: bytes) -> None:
        """Keep something that can be computed again, if the folder allows."""
        with suppress(OSError):
            (self.path / CACHE).mkdir(exist_ok=True)
            with replacing(self.path / CACHE / name) as file:
                file.write(content)

    def _json(self, name: str) -> Json:
        try:
            content = json.loads((self.path / name).read_bytes())
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or first_line(error)
            raise DamagedRunError(f"{self.path} is not a whole ltui run: {name}: {cause}") from None
        if not isinstance(content, dict):
            raise DamagedRunError(f"{self.path} is not an ltui run: its {name} is not ours")
        return content

    def _last_words(self) -> str:
        with suppress(OSError, IndexError):
            last = (self.path / LOG).read_text(errors="replace").strip().splitlines()[-1]
            return f"the worker died; its last output was: {last[:200]}"
        return "the worker died without a word: it was killed, or its machine restarted"


def _has_model(keys: list[str]) -> bool:
    return any(key.startswith(MODEL) for key in keys)


def write_json(path: Path, content: Json) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content, indent=1).encode())


class _StoredArrays(Mapping[str, Array]):
    """Each array is memory-mapped when it is first asked for."""

    def __init__(self, run: Run, keys: list[str], snapshot: dict[str, Array]) -> None:
        self._run = run
        self._keys = dict.fromkeys([*keys, *snapshot])
        self._open = snapshot

    def __getitem__(self, key: str) -> Array:
        if key not in self._keys:
            raise KeyError(key)
        if key not in self._open:
            try:
                if ".." in key.split("/") or key.startswith("/"):
                    raise ValueError("it lies outside the run")
                self._open[key] = np.asarray(np.load(self._run.path / ARRAYS / f"{key}.npy", "r"))
            except (OSError, ValueError, EOFError) as error:
                message = f"run '{self._run.name}' is damaged: array {key}: {first_line(error)}"
                raise DamagedRunError(message) from None
        return self._open[key]

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
