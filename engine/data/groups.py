"""Which images are not independent: copies, near copies, and those from one source."""

import os
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..types import Array, Floats, Ints
from . import identities as hashes
from .assignment import Clusters
from .near_copies import Links
from .source_columns import most_classes_span, numbered
from .sources.source import Source

ACROSS_SOURCES = 0.5
"""The most doubt in a pair of near copies that joins two sources. Each false pair would merge two
whole groups, and a few hundred would merge them all."""

LARGEST_BURST = 250
"""Near copies that chain into more images than this, and a twentieth of all, are merely alike."""


@dataclass(frozen=True)
class Kinship:
    """How the images of a source are related. Arrays have a value for each, used or not."""

    identities: Array
    exact: Ints
    """A number that exact copies share: the same bytes, or the same pixels."""
    copies: Clusters
    """Exact and near copies."""
    groups: Clusters
    """Copies again, joined by the values of `column`."""
    column: str | None = None
    notes: list[str] = field(default_factory=list)


def relate(
    source: Source, rows: Ints, identities: Array, column: str | None, near: Links | None = None
) -> Kinship:
    """Group the images in `rows` by their identities, a column's values, and `near` copies."""
    count, notes = len(source.labels), []
    near = near or Links(rows[:0], rows[:0], np.zeros(0))
    exact = _joined(count, _equal(rows, identities[rows]), near.where(near.doubt == 0).pairs)
    copies = exact
    if len(near.doubt):
        near = _without_chains(near, exact, rows)
        copies = _joined(count, _equal(rows, exact[rows]), near.pairs)
        labels = source.labels[rows]
        if most_classes_span(exact[rows], labels) and not most_classes_span(copies[rows], labels):
            notes.append(
                "In most classes the images all look like near copies of one or two, so they are"
                " split as if they were not; the figures may not hold for new scenes"
            )
            copies, near = exact, near.where(near.doubt == 0)
    own = hashes.positions(identities)
    by_copies = Clusters(copies, own[_first_by_name(source, copies)])
    if column is None:
        return Kinship(identities, exact, by_copies, by_copies, None, notes)

    values = source.columns[column]
    given = values != ""
    sources = _joined(count, _equal(rows, exact[rows]), _equal(rows, numbered(values[rows])))
    across = given[near.first] & given[near.second]
    near = _without_chains(near.where(~across | (near.doubt < ACROSS_SOURCES)), sources, rows)
    groups = _joined(count, _equal(rows, sources[rows]), near.pairs)
    by_value = _least_position(groups, values)
    positions = np.where(by_value < 1, by_value, own[_first_by_name(source, groups)])
    return Kinship(identities, exact, by_copies, Clusters(groups, positions), column, notes)


def _equal(rows: Ints, values: Array) -> Ints:
    """Pairs of rows, as (2, n), that tie each to the first with its value."""
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.stack([rows, rows[first[inverse]]])


def _joined(count: int, *pairs: Ints) -> Ints:
    """A number for each of `count` images, shared by those that some pairs connect."""
    first, second = np.concatenate(pairs, axis=1)
    graph = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _without_chains(near: Links, groups: Ints, rows: Ints) -> Links:
    """Drop the more doubtful pairs wherever they would merge `groups` into a huge one."""
    limit = max(LARGEST_BURST, len(rows) // 20, 2 * np.bincount(groups).max())
    ties = _equal(rows, groups[rows])
    for most in (0.7, 0.5, 0.35, 0.25, 0.1, 0):
        merged = _joined(len(groups), ties, near.pairs)
        huge = np.bincount(merged)[merged[near.first]] > limit
        if not huge.any():
            break
        near = near.where(~huge | (near.doubt < most))
    return near


def _first_by_name(source: Source, clusters: Ints) -> Ints:
    """For each image, the one that stands for its cluster: the first by file name, or by row.

    The lowest hash would do, but then a burst could move whenever a later frame was added.
    """
    first = np.arange(len(clusters))
    shared = np.flatnonzero(np.bincount(clusters)[clusters] > 1)
    if paths := source.paths:
        shared = shared[np.argsort([os.path.basename(paths[row]) for row in shared], stable=True)]
    rows, leaders = _equal(shared, clusters[shared])
    first[rows] = leaders
    return first


def _least_position(groups: Ints, values: Array) -> Floats:
    """For each image, the lowest position of a value in its group; 1 where all are blank."""
    names, inverse = np.unique(values, return_inverse=True)
    positions = np.where(names == "", 1, hashes.positions(hashes.of_texts(names.tolist())))
    least = np.ones(len(groups))
    np.minimum.at(least, groups, positions[inverse])
    return least[groups]
