"""Nearest neighbours among up to millions of vectors, in time that grows nearly linearly."""

import torch
from torch import Tensor

from ..types import Progress, silent

EXACT = 16_000
"""Up to this many vectors, every pair is compared."""

CELL, OVERLAP = 600, 5
"""Past it, vectors are clustered into cells of about this size. Each searches its own cell, and
can be found in this many."""

BLOCK = 1 << 22
"""Similarities that are held at once."""


def nearest(
    vectors: Tensor, ranks: list[int], progress: Progress = silent
) -> tuple[Tensor, Tensor]:
    """Each unit vector's neighbours of some ranks, from 0: their cosine distances and rows.

    Both are (vectors, ranks). Where there are too few neighbours, the last is repeated.
    """
    distances = vectors.new_empty(len(vectors), len(ranks))
    neighbours = torch.empty_like(distances, dtype=torch.int64)
    done = 0
    for queries, members in _cells(vectors):
        held = vectors[members]
        # The query itself is among the members, and comes first.
        wanted = (torch.tensor(ranks, device=vectors.device) + 1).clamp(max=len(members) - 1)
        for block in torch.split(queries, max(BLOCK // len(members), 1)):
            progress("Looking for near copies", done, len(vectors))
            similarity = vectors[block] @ held.T
            similarity.scatter_(1, torch.searchsorted(members, block)[:, None], 2)
            best, places = similarity.topk(int(wanted.max()) + 1)
            distances[block] = (1 - best[:, wanted]).clamp(min=0)
            neighbours[block] = members[places[:, wanted]]
            done += len(block)
    return distances, neighbours


def _cells(vectors: Tensor) -> list[tuple[Tensor, Tensor]]:
    """For each cell of a k-means clustering, the rows that search it and the rows found in it."""
    if len(vectors) <= EXACT:
        rows = torch.arange(len(vectors), device=vectors.device)
        return [(rows, rows)]
    count = len(vectors) // CELL
    order = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
    sample = vectors[order[: 40 * count]]
    centres = sample[:count]
    for _ in range(4):
        # On the CPU, where sums are taken in a fixed order.
        cells = _closest(sample, centres, 1)[:, 0].cpu()
        sums = torch.zeros(centres.shape).index_add_(0, cells, sample.cpu())
        centres = torch.nn.functional.normalize(sums).to(vectors.device)
    closest = _closest(vectors, centres, OVERLAP)
    pairs = zip(_by_cell(closest[:, :1], count), _by_cell(closest, count), strict=True)
    return [(queries, members) for queries, members in pairs if len(queries)]


def _closest(vectors: Tensor, centres: Tensor, count: int) -> Tensor:
    blocks = torch.split(vectors, BLOCK // len(centres))
    return torch.cat([(block @ centres.T).topk(count).indices for block in blocks])


def _by_cell(cells: Tensor, count: int) -> tuple[Tensor, ...]:
    """From each row's cells to each cell's rows, ascending."""
    rows = cells.flatten().argsort(stable=True) // cells.shape[1]
    return torch.split(rows, cells.flatten().bincount(minlength=count).tolist())
