"""Image files, and the folders that hold them."""

import os
from collections.abc import Iterator
from pathlib import Path

HEIC_SUFFIXES = (".heic", ".heif")
IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif",
    ".ppm", ".pgm", ".pbm", *HEIC_SUFFIXES,
)  # fmt: skip
CLUTTER = {"__MACOSX", "__pycache__", "@eaDir", "Thumbs.db", "desktop.ini"}


def is_image(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def is_clutter(name: str) -> bool:
    """Recognise what editors, archivers and file managers leave among people's files."""
    return name.startswith((".", "~$")) or name in CLUTTER


def subfolders(parent: Path) -> list[Path]:
    with os.scandir(parent) as items:
        return sorted(Path(item) for item in items if item.is_dir() and not is_clutter(item.name))


def names_in(folder: Path) -> Iterator[str]:
    """List the names of a folder's own files, in no order."""
    with os.scandir(folder) as items:
        yield from (item.name for item in items if not (item.is_dir() or is_clutter(item.name)))


def is_flat(folder: Path) -> bool:
    """Say whether a folder has images of its own."""
    return any(map(is_image, names_in(folder)))


def has_images(folder: Path) -> bool:
    return is_flat(folder) or any(map(is_image, files_below(folder)))


def files_below(
    folder: Path, depth: int | None = None, *, skip_forbidden: bool = False
) -> Iterator[str]:
    """List files in order, through links, without clutter, at most `depth` folders down."""
    seen = set()
    top = os.path.join(folder, "").count(os.sep)
    for directory, folders, names in os.walk(
        folder, followlinks=True, onerror=None if skip_forbidden else _raise
    ):
        real, prefix = os.path.realpath(directory), os.path.join(directory, "")
        if real in seen or prefix.count(os.sep) - top == depth:
            folders.clear()
        folders[:] = sorted(name for name in folders if not is_clutter(name))
        if real not in seen:
            yield from [prefix + name for name in sorted(names) if not is_clutter(name)]
        seen.add(real)


def _raise(error: OSError) -> None:
    raise error
