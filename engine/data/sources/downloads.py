"""Data sets by name: torchvision downloads each once per user."""

import threading
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from ...errors import InputError, first_line
from ...files import PARTIAL, replacing
from ...types import Array, Progress
from ...user import cache_folder
from . import arrays
from .source import Source

DATA_SETS = {
    "mnist": ("MNIST", 12),
    "fashion-mnist": ("FashionMNIST", 31),
    "cifar10": ("CIFAR10", 171),
    "cifar100": ("CIFAR100", 170),
}
"""torchvision's class, and the download's size in MB."""


def fetch(name: str, progress: Progress) -> Source:
    """Read a data set, downloaded once to an .npz so that later runs need no torchvision."""
    folder = cache_folder() / "downloads" / name
    saved = folder / "arrays.npz"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not saved.exists():
            # The lock shows that whoever wrote these was killed.
            for partial in folder.glob(f"{PARTIAL}*"):
                partial.unlink()
            content = _watch_download(name, folder, progress)
            with replacing(saved) as file:
                np.savez(file, allow_pickle=False, **content)
    return arrays.read_npz(saved)


def _watch_download(name: str, folder: Path, progress: Progress) -> dict[str, Array]:
    """Download, and watch the archives grow, since torchvision takes no progress callback."""
    result: Future[dict[str, Array]] = Future()

    def download() -> None:
        try:
            result.set_result(_download(name, folder))
        except Exception as error:
            result.set_exception(error)

    # A daemon, so that stopping the run does not wait for the download.
    threading.Thread(target=download, daemon=True).start()
    total = DATA_SETS[name][1]
    while not wait([result], timeout=0.25).done:
        with suppress(FileNotFoundError):
            size = sum(file.stat().st_size for file in folder.rglob("*.gz")) // 10**6
            progress(f"Downloading {name}, MB", min(size, total), total)
    try:
        return result.result()
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"cannot download {name} ({first_line(error).rstrip(':')}); point at a local copy "
            "with --data PATH: an .npz in Keras's layout, a folder of Parquet, or class folders"
        ) from None


def _download(name: str, folder: Path) -> dict[str, Array]:
    import torchvision

    content: dict[str, Array] = {}
    for split in ("train", "test"):
        data = getattr(torchvision.datasets, DATA_SETS[name][0])(
            folder, split == "train", download=True
        )
        content |= {f"x_{split}": np.asarray(data.data), f"y_{split}": np.asarray(data.targets)}
    # MNIST's are named '0 - zero' and so on.
    return content | {"classes": np.array([label.split(" - ")[0] for label in data.classes])}
