"""From the paths or ids in a list to the files that they mean."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from ...config.options import Config
from ...errors import InputError
from ...labels import canonical
from . import masks, names
from .files import files_below, is_image

SAMPLED_ROWS = 64
ENOUGH = 0.9
"""Where this share of a list's paths lead to files as written, nothing is searched."""
SEARCH_DEPTH = 4
OWN_SPLIT, NO_SPLIT, OTHER_SPLIT, MASKS = range(4)
"""How well a folder suits a row, best first."""


def sample_of(count: int) -> range:
    return range(0, count, 1 + count // SAMPLED_ROWS)


class FileIndex:
    """Image files by the end of their paths, with or without the suffix."""

    def __init__(self, files: list[str], spell: Callable[[str], str] = str) -> None:
        self.files, self._spell = files, spell
        # Two tables, since a list for each of a million names would double the memory.
        self._first: dict[str, str] = {}
        self._further: defaultdict[str, list[str]] = defaultdict(list)
        for file in files:
            stem = spell(file[file.rfind("/") + 1 : file.rfind(".")])
            if self._first.setdefault(stem, file) is not file:
                self._further[stem].append(file)

    def plain_matches(self, cells: Sequence[str]) -> list[str]:
        """Match the cells that are one file's id or the end of its path, quickly; '' for others."""
        files = []
        for cell in cells:
            stem = cell if cell in self._first else cell[cell.rfind("/") + 1 : cell.rfind(".")]
            file = "" if stem in self._further else self._first.get(stem, "")
            files.append(file if stem == cell or file.endswith(f"/{cell}") else "")
        return files

    def matches(self, cell: str) -> list[str]:
        has_suffix = is_image(cell)
        folder, _, name = cell.rpartition("/")
        stem = self._spell(name[: name.rfind(".")] if has_suffix else name)
        if stem not in self._first:
            return []
        files = [self._first[stem], *self._further.get(stem, ())]
        if folder:
            end = self._spell(f"/{os.path.normpath(folder)}/").removeprefix("/.")
            files = [f for f in files if self._spell(f[: f.rfind("/") + 1]).endswith(end)]
        if has_suffix:
            suffix = self._spell(name[name.rfind(".") :])
            files = [f for f in files if self._spell(f[f.rfind(".") :]) == suffix]
        return files

    @cached_property
    def lenient(self) -> "FileIndex":
        """Index again, blind to what systems and spreadsheets change: case, accents, zeros."""
        return FileIndex(self.files, lambda name: canonical(name).casefold())


@dataclass
class Locator:
    """Finds the images of a data set's lists, and walks each folder once at most."""

    images: Path | None = None
    """The folder that the user gave, outside which no image is taken."""
    _indexes: dict[Path, FileIndex] = field(default_factory=dict)

    @classmethod
    def of(cls, config: Config) -> "Locator":
        return cls(Path(os.path.abspath(config.images)) if config.images else None)

    def share_found(self, table: Path, cells: Sequence[str]) -> float:
        """Estimate the share of cells that name a file."""
        sample = self._sample(self._relative(cells))
        _, found = self._best_base(table, sample)
        if found < ENOUGH * len(sample):
            found = max(found, self._searched(table, sample))
        return found / max(len(sample), 1)

    def locate(
        self,
        table: Path,
        cells: Sequence[str],
        splits: Sequence[str],
        cells_of: Callable[[int], Iterable[str]],
    ) -> list[str]:
        """Give each cell's file, or else a path that does not exist.

        Where names recur in several folders, a row's split or its other cells may say which.
        """
        cells = self._relative(cells)
        sample = self._sample(cells)
        base, found = self._best_base(table, sample)
        if found < ENOUGH * len(sample) and self._searched(table, sample) > found:
            try:
                return _search(self._root(table), self._index(table), cells, splits, cells_of)
            except InputError:
                # Paths that work as written stand, though copies lie in other folders.
                if not found:
                    raise
        prefix = os.path.join(base, "")
        return [os.path.normpath(cell if cell[:1] == "/" else prefix + cell) for cell in cells]

    def _relative(self, cells: Sequence[str]) -> list[str]:
        """Spell paths with slashes. With --images, drop the folder that they were written for."""
        cells = [cell.replace("\\", "/") for cell in cells]
        if self.images is None:
            return cells
        shared = os.path.commonprefix([cell for cell in cells if cell])  # noqa: RUF071
        stale = shared[: shared.rfind("/") + 1]
        kept = stale
        while kept and (kept.startswith(("/", "../")) or not os.path.isdir(self.images / kept)):
            kept = kept.partition("/")[2]
        return [cell[len(stale) - len(kept) :] for cell in cells]

    @staticmethod
    def _sample(cells: Sequence[str]) -> list[str]:
        return [cells[row] for row in sample_of(len(cells)) if cells[row]]

    def _best_base(self, table: Path, sample: Sequence[str]) -> tuple[Path, int]:
        """Find the folder that most of the sample is relative to, and count those."""
        bases = [self.images] if self.images else _bases(table)
        counts = {b: sum(os.path.isfile(os.path.join(b, cell)) for cell in sample) for b in bases}
        base = max(counts, key=counts.__getitem__)
        return base, counts[base]

    def _searched(self, table: Path, sample: Sequence[str]) -> int:
        index = self._index(table)
        exact = sum(bool(index.matches(cell)) for cell in sample)
        if exact >= ENOUGH * len(sample):
            return exact
        return sum(bool(index.lenient.matches(cell)) for cell in sample)

    def _root(self, table: Path) -> Path:
        """Give the folder to search: the list's, or its parent if lists have one of their own."""
        if self.images:
            return self.images
        folder = table.parent
        if names.is_for_lists(folder.name) and not any(map(is_image, _below(folder, 0))):
            return folder.parent
        return folder

    def _index(self, table: Path) -> FileIndex:
        root = self._root(table)
        if root not in self._indexes:
            self._indexes[root] = FileIndex(list(filter(is_image, _below(root, SEARCH_DEPTH))))
        return self._indexes[root]


def _below(folder: Path, depth: int) -> Iterable[str]:
    return files_below(folder, depth, skip_forbidden=True)


def _bases(table: Path) -> list[Path]:
    """List the folders that a list's paths may be relative to, likeliest first."""
    near = [table.parent, table.parent / table.stem, table.parent / "images"]
    return [*near, *table.parent.parents, Path.cwd()]


def _search(
    root: Path,
    index: FileIndex,
    cells: Sequence[str],
    splits: Sequence[str],
    cells_of: Callable[[int], Iterable[str]],
) -> list[str]:
    paths = index.plain_matches(cells)
    choices: dict[int, list[str]] = {}

    def look_up(rows: Iterable[int], matches: Callable[[str], list[str]]) -> None:
        for row in rows:
            if files := matches(cells[row]):
                paths[row] = files[0]
                if len(files) > 1:
                    choices[row] = files

    look_up([row for row, path in enumerate(paths) if not path], index.matches)
    if missed := [row for row, path in enumerate(paths) if not path and cells[row]]:
        # Among the files that are left, so that a missing 01.png never becomes 1.png.
        taken = {*paths, *(file for files in choices.values() for file in files)}
        spare = FileIndex([file for file in index.files if file not in taken])
        look_up(missed, spare.lenient.matches)
    if choices:
        for row, files in _narrowed(root, paths, choices, splits, cells_of).items():
            if len(files) > 1:
                raise InputError(
                    f"'{cells[row]}' could be {files[0]} or {files[1]}; name the folder with"
                    " --images, or list whole paths"
                )
            paths[row] = files[0] if files else ""
    return [path or os.path.join(root, cell) for path, cell in zip(paths, cells, strict=True)]


def _narrowed(
    root: Path,
    paths: Sequence[str],
    choices: dict[int, list[str]],
    splits: Sequence[str],
    cells_of: Callable[[int], Iterable[str]],
) -> dict[int, list[str]]:
    """Choose among files of one name: by the folder's split, the row's cells, and then pixels."""

    @cache
    def suitability(folder: str, split: str) -> int:
        if any(map(names.is_for_masks, Path(folder).relative_to(root).parts)):
            return MASKS
        named = names.split_of(Path(folder), root)
        return OWN_SPLIT if named == (split or "train") else OTHER_SPLIT if named else NO_SPLIT

    def rank(file: str, row: int) -> int:
        return suitability(os.path.dirname(file), splits[row])

    # Where train and test number their images alike, a row that lacks its own file gets no other.
    best: dict[str, int] = {}
    for row, files in choices.items():
        if len(ranks := {rank(file, row) for file in files}) > 1:
            best[splits[row]] = min(best.get(splits[row], MASKS), *ranks)
    narrowed = {}
    for row in (row for row, path in enumerate(paths) if path):
        worst = best.get(splits[row], MASKS)
        files = [file for file in choices.get(row, [paths[row]]) if rank(file, row) <= worst]
        if len(files) > 1:
            cells = {canonical(cell) for cell in cells_of(row)}
            files = [f for f in files if canonical(Path(f).parent.name) in cells] or files
        narrowed[row] = files
    open_files = list({file: 0 for files in narrowed.values() if files[1:] for file in files})
    found = masks.find(open_files, [""] * len(open_files))
    return {row: [file for file in files if file not in found] for row, files in narrowed.items()}
