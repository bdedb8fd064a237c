"""Finding the column that says where each image came from: its patient, site or contributor."""

import re
from collections.abc import Mapping

import numpy as np

from ..errors import unknown
from ..types import Array, Ints
from .assignment import spanned
from .sketches import Sketches
from .store import Reader

NONE = "none"
FEWEST_VALUES, FEWEST_PER_CLASS = 10, 3
NEARLY_ALL = 0.95

SOURCE_WORDS = {
    "id", "uid", "uuid", "group", "source", "patient", "subject", "person", "participant", "donor",
    "case", "study", "series", "lesion", "slide", "smear", "specimen", "well", "plate", "batch",
    "lot", "site", "hospital", "centre", "center", "clinic", "location", "station", "camera",
    "device", "scanner", "sequence", "seq", "burst", "video", "clip", "scene", "session", "visit",
    "track", "contributor", "sender", "user", "author", "writer", "photographer", "observer",
    "owner",
}  # fmt: skip
PROPERTY_WORDS = {
    "age", "width", "height", "size", "area", "length", "weight", "count", "score", "confidence",
    "brightness", "hour", "month", "year", "x", "y", "xmin", "xmax", "ymin", "ymax", "angle",
    "rating", "fold", "class", "label", "category", "type", "frame", "frames", "position",
}  # fmt: skip
"""A column whose name has one of these describes its images, as `patient_age` does."""


def source_column(
    columns: Mapping[str, Array], named: str | None, rows: Ints, labels: Ints, read: Reader
) -> str | None:
    """The column that groups the images in `rows`: the one that is `named`, or else one found.

    `labels` and the columns have a value for every image of the source.
    """
    if named in columns:
        return named
    if named == NONE:
        return None
    if named:
        raise unknown("column to group by", named, [*columns, NONE])
    numbers = {name: numbered(values[rows]) for name, values in columns.items()}
    fit = [name for name in columns if _can_split(columns[name][rows], numbers[name], labels[rows])]
    found = [name for name in fit if _names_a_source(name)]
    unnamed = [name for name in fit if not _is_measure(name, columns[name][rows])]
    if unnamed and not found:
        sketches = Sketches.of(read, rows, labels[rows])
        sampled = np.searchsorted(rows, sketches.rows)
        found = [
            name
            for name in unnamed
            if _shows_in_images(sketches, numbers[name][sampled], labels[sketches.rows])
        ]

    def merit(name: str) -> tuple[int, int]:
        """Prefer a site to the patients within it, and else the column with more values."""
        nested = sum(_lies_within(numbers[other], numbers[name]) for other in found)
        return nested, len(np.unique(columns[name][rows]))

    return max(found, key=merit, default=None)


def numbered(values: Array) -> Ints:
    """A number for each value. Every blank has one of its own, since its source is not known."""
    numbers = np.unique(values, return_inverse=True)[1]
    return np.where(values == "", len(values) + np.arange(len(values)), numbers)


def most_classes_span(groups: Ints, labels: Ints) -> bool:
    """Whether most classes lie in enough groups to train, choose and score on different ones."""
    counts = spanned(groups, labels)
    return bool((counts[counts > 0] >= FEWEST_PER_CLASS).mean() > 0.5)


def _can_split(values: Array, numbers: Ints, labels: Ints) -> bool:
    """Whether a column has enough values, and is not just a name for each image."""
    given = numbers[values != ""]
    enough = FEWEST_VALUES <= len(np.unique(given)) < NEARLY_ALL * len(given)
    return enough and most_classes_span(numbers, labels)


def _words(name: str) -> list[str]:
    """The words of `patient_id`, `PatientID` or `patient id`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _names_a_source(name: str) -> bool:
    words = {word.removesuffix("id") or word for word in _words(name)}
    return bool(words & SOURCE_WORDS) and not words & PROPERTY_WORDS


def _is_measure(name: str, values: Array) -> bool:
    decimal = all(re.fullmatch(r"(-?\d*\.?\d+)?", value) for value in values[:1000]) and any(
        float(value or 0) % 1 for value in values[:1000]
    )
    return decimal or bool(PROPERTY_WORDS.intersection(_words(name)))


def _shows_in_images(sketches: Sketches, values: Ints, labels: Ints) -> bool:
    """Whether an image's nearest classmate has its value far more often than chance would give."""
    classmates = (labels[:, None] == labels) & ~np.eye(len(labels), dtype=bool)
    asked = classmates.any(axis=1)
    shared = (values[sketches.nearest(sketches.pictures, classmates)] == values)[asked].sum()
    by_chance = ((values[:, None] == values) & classmates)[asked].sum(1) / classmates[asked].sum(1)
    expected = by_chance.sum()
    return bool(shared > max(1.5 * expected, expected + 6 * np.sqrt(expected + 1)))


def _lies_within(inner: Ints, outer: Ints) -> bool:
    """Whether images that share an inner value share an outer one, but for a few slips."""
    counts = spanned(outer, inner)
    return bool((counts[counts > 0] == 1).mean() >= NEARLY_ALL)
