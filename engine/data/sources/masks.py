"""Segmentation masks that lie among the photographs they belong to."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...labels import words
from ...types import Array
from ..decode import UNREADABLE, open_image
from .names import IMAGE_WORDS, MASK_WORDS

CHECKED_PAIRS = 8
MOST_MASK_VALUES = 8
LEAST_MASK_FLATNESS = 0.8
"""The share of a mask's pixels that equal the next. JPEG adds values to a mask, near its edges."""


def find(paths: Sequence[str], labels: Sequence[str]) -> set[str]:
    """Find the images that are another's mask.

    The two have one path but for the suffix and words such as 'mask'. Within a class, such a word
    settles it. Otherwise the pixels must: 1.png may be no kin of 1.jpg, nor face_mask/ of face/.
    """
    kin: defaultdict[str, list[int]] = defaultdict(list)
    marks = []
    for row, path in enumerate(paths):
        folder, _, name = path.rpartition(os.sep)
        (place, outer), (stem, inner) = _bare_folder(folder), _bare(name.rpartition(".")[0])
        kin[f"{place}/{stem}"].append(row)
        marks.append(outer + inner)
    named, doubtful = set(), []
    for rows in (rows for rows in kin.values() if len(rows) > 1):
        photograph, *others = sorted(rows, key=lambda row: (marks[row], _is_lossless(paths[row])))
        for row in others:
            if marks[row] > marks[photograph] and labels[row] == labels[photograph]:
                named.add(paths[row])
            elif marks[row] > marks[photograph] or _stem(paths[row]) == _stem(paths[photograph]):
                doubtful.append((paths[photograph], paths[row]))
    return named | _by_pixels(doubtful)


def _bare(name: str) -> tuple[str, int]:
    """Drop the words for masks and images from a name, and count the former."""
    parts = words(name)
    if len(parts) > 2 and parts[-2] in MASK_WORDS and parts[-1].isdigit():
        parts.pop()  # A second mask: scan7_mask_1.
    kept = [word for word in parts if word not in MASK_WORDS]
    return " ".join(word for word in kept if word not in IMAGE_WORDS), len(parts) - len(kept)


_bare_folder = lru_cache(1024)(_bare)


def _stem(path: str) -> str:
    return path.rpartition(".")[0]


def _is_lossless(path: str) -> bool:
    return path.lower().endswith((".png", ".gif", ".bmp"))


def _by_pixels(pairs: Sequence[tuple[str, str]]) -> set[str]:
    """Find the masks among pairs of a photograph and a suspect, from a few if those agree."""
    verdicts = {_is_mask_of(*pair) for pair in pairs[:: 1 + len(pairs) // CHECKED_PAIRS]}
    if len(verdicts) > 1:
        return {suspect for photograph, suspect in pairs if _is_mask_of(photograph, suspect)}
    return {suspect for _, suspect in pairs} if True in verdicts else set()


def _is_mask_of(photograph: str, suspect: str) -> bool:
    with (
        suppress(*UNREADABLE),
        open_image(Path(photograph)) as first,
        open_image(Path(suspect)) as second,
    ):
        if sorted(first.size) == sorted(second.size):
            plain = [_is_plain(np.asarray(image.convert("I"))) for image in (first, second)]
            return plain == [False, True]
    return False


def _is_plain(values: Array) -> bool:
    flatness = np.mean(values[:, 1:] == values[:, :-1])
    return bool(flatness >= LEAST_MASK_FLATNESS or len(np.unique(values)) <= MOST_MASK_VALUES)
