"""The stage that finds which of a job's images are related, before its splits are final."""

from dataclasses import dataclass, replace

import numpy as np

from ..config.options import Config
from ..data.groups import Kinship, relate
from ..data.near_copies import Links, find_near_copies
from ..data.source_columns import source_column
from ..data.sources.source import Source
from ..data.splits import ignores_groups
from ..data.store import Reader
from ..files import replacing
from ..types import Array, Ints
from .features import Extraction
from .job import Job
from .reporter import Reporter

PERHAPS_EXACT = 0.2
"""Pairs with less doubt than this are compared pixel by pixel."""


@dataclass(frozen=True)
class Grouping:
    source: Source
    usable: Ints
    identities: Array
    read_small: Reader
    """Gives the images at any size that is quick to get."""
    reporter: Reporter

    def without_near_copies(self, config: Config) -> Kinship:
        """Relate the images by their identities and their source, which is quick."""
        source, column = self.source, None
        if config.group_by or not config.benchmark:
            column = source_column(
                source.columns, config.group_by, self.usable, source.labels, self.read_small
            )
        return relate(source, self.usable, self.identities, column)

    def with_near_copies(self, job: Job) -> Kinship:
        """Relate the images again, by their pixels and a frozen backbone's features too."""
        if job.splits.pooled and ignores_groups(job.config, job.kinship):
            return job.kinship
        # The run keeps the pairs: on resuming, another machine's rounding could change its splits.
        path = self.reporter.writer.scratch("near-copies.npz")
        if not path.exists():
            links = self._search(job)
            with replacing(path) as file:
                np.savez(file, **vars(links))
        with np.load(path) as saved:
            links = Links(**saved)
        return relate(self.source, self.usable, self.identities, job.kinship.column, links)

    def _search(self, job: Job) -> Links:
        # Of given splits, the images that a cut drops stay dropped, and need no features.
        rows = self.usable if job.splits.pooled else job.splits.all_rows
        distinct = np.sort(rows[np.unique(self.identities[rows], return_index=True)[1]])
        features = None
        if not job.trains_backbone:
            (features,) = Extraction.frozen(job, self.reporter).of(job, distinct)
        # Not on MPS, whose support for complex numbers depends on the version of macOS.
        device = job.hardware.device if job.hardware.device.type == "cuda" else "cpu"
        links = find_near_copies(
            self.read_small, distinct, features, device, self.reporter.progress
        )
        return _with_exact_copies(links, job.read)


def _with_exact_copies(links: Links, read: Reader) -> Links:
    """Remove all doubt from the pairs that differ as files, but not as the model sees them."""
    doubt = links.doubt.copy()
    likely = np.flatnonzero(doubt < PERHAPS_EXACT)
    likely = likely[np.argsort(links.first[likely], stable=True)]
    for start in range(0, len(likely), 64):
        part = likely[start : start + 64]
        doubt[part[(read(links.first[part]) == read(links.second[part])).all(axis=(1, 2, 3))]] = 0
    return replace(links, doubt=doubt)
