"""Finding the images that show the same shot: bursts, crops and re-encodings.

Two ones in a set of digits match more closely than two frames of a burst do, so no fixed threshold
can work. A pair counts where it matches far better than either image matches its other neighbours.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..types import Bools, Floats, Ints, Progress, silent
from . import alignment
from .neighbours import nearest
from .store import Reader

CLOSE, FAR = 8, 63
"""Ranks of neighbours. The closest few are the candidates, and the far ones show what is usual."""

SHORT_BURST, LONG_BURST, BY_FEATURES = 0.35, 0.4, 0.22
"""The limits of the three ratios in `find_near_copies`. They pair about 1% of MNIST's digits."""

ALWAYS_ALIGNED = 2500
"""Past this many images, only those whose nearest neighbour stands out are aligned."""

SMALLEST = 12
"""In images with fewer pixels a side, a copy cannot be told from another of its class."""

NOISE = 1e-3
"""Distances this small say nothing of which pair is the closer."""


@dataclass(frozen=True)
class Links:
    """Pairs of near copies."""

    first: Ints
    second: Ints
    doubt: Floats
    """0 for the same pixels, and 1 at the limit of what counts as a near copy."""

    @property
    def pairs(self) -> Ints:
        return np.stack([self.first, self.second])

    def where(self, kept: Bools) -> "Links":
        return Links(self.first[kept], self.second[kept], self.doubt[kept])


def find_near_copies(
    read: Reader,
    rows: Ints,
    features: Floats | None = None,
    device: torch.device | str = "cpu",
    progress: Progress = silent,
) -> Links:
    """Find the near copies among the images in `rows`, which has no exact copies.

    `features`, from a pretrained backbone, has a row for each. It adds the pairs in which the
    subject has moved, or which are cropped too far for their pixels to match.
    """
    if len(rows) <= CLOSE or max(read(rows[:1]).shape[1:3]) < SMALLEST:
        return Links(rows[:0], rows[:0], np.zeros(0))
    outlines, details = _describe(read, rows, device, progress)
    far = min(max(len(rows) // 4, CLOSE), FAR)
    apart, by_outline = nearest(outlines, [*range(CLOSE), far // 2, 3 * far // 4, far], progress)
    del outlines
    apart += NOISE
    ordinariness = torch.minimum(
        apart[:, 0] / apart[:, CLOSE] / 0.6, apart[:, 0] / apart[:, -1] / 0.15
    )
    others = by_outline
    if features is not None:
        vectors = torch.from_numpy(features - features.mean(0)).to(device)
        normalize(vectors, out=vectors)
        apart, by_features = nearest(vectors, [*range(CLOSE // 2), far], progress)
        apart += NOISE
        ordinariness = torch.minimum(ordinariness, apart[:, 0] / apart[:, -1] / 0.5)
        others = torch.cat([by_outline, by_features[:, :-1]], dim=1)

    suspects = ordinariness.argsort(stable=True)[
        : max(ALWAYS_ALIGNED, int((ordinariness < 1).sum()))
    ]
    others = others[suspects]
    mismatch = _align(details, suspects, others, progress) + NOISE

    def usual(values: Tensor, most: Tensor) -> Tensor:
        """For each pair, the lower of its two images' values."""
        each = most.repeat(len(rows))
        each[suspects] = values.minimum(most)
        return each[suspects, None].minimum(each[others])

    # Where most images are all but alike, those of a small class are no copies for being so too.
    distant = mismatch[:, CLOSE : by_outline.shape[1]].sort().values[:, 1]
    typical = distant.median()
    # In a short burst, the fifth best match is another scene.
    fifth = mismatch[:, : by_outline.shape[1]].sort().values[:, 4]
    to_close = mismatch / usual(fifth, typical)
    # In a long one, only the far matches are. Squaring is strict where even those are alike.
    to_distant = mismatch / usual(distant, typical) ** 2
    doubt = torch.minimum(to_close / SHORT_BURST, to_distant / LONG_BURST)
    if features is not None:
        unlike = _feature_distances(vectors, suspects, others) + NOISE
        to_far = unlike / usual(apart[suspects, -1], apart[:, -1].median())
        doubt = doubt.minimum(to_close * to_far / BY_FEATURES)
    suspect, place = torch.nonzero(doubt < 1, as_tuple=True)
    return Links(
        rows[suspects[suspect].numpy(force=True)],
        rows[others[suspect, place].numpy(force=True)],
        doubt[suspect, place].numpy(force=True),
    )


def _describe(
    read: Reader, rows: Ints, device: torch.device | str, progress: Progress
) -> tuple[Tensor, Tensor]:
    """Each image's outline and details."""
    size = max(2**20 // read(rows[:1]).nbytes, 1)
    outlines = details = torch.empty(0)
    for start in range(0, len(rows), size):
        progress("Sketching images", start, len(rows))
        part = slice(start, start + size)
        pictures = alignment.miniatures(torch.from_numpy(read(rows[part])).to(device))
        detail = alignment.details(pictures)
        outline = alignment.outlines(pictures, detail)
        # Filled in place, since joining pieces would need twice the memory.
        if not start:
            outlines = outline.new_empty((len(rows), *outline.shape[1:]))
            details = detail.new_empty((len(rows), *detail.shape[1:]))
        outlines[part], details[part] = outline, detail
    return outlines, details


def _align(details: Tensor, suspects: Tensor, others: Tensor, progress: Progress) -> Tensor:
    mismatch = torch.empty(others.shape, device=details.device)
    # On a CPU, blocks that stay in cache are fastest.
    size = 32 if details.is_cpu else 1024
    for start in range(0, len(suspects), size):
        progress("Comparing near copies", start, len(suspects))
        part = slice(start, start + size)
        mismatch[part] = alignment.mismatches(details[suspects[part]], details[others[part]])
    return mismatch


def _feature_distances(vectors: Tensor, suspects: Tensor, others: Tensor) -> Tensor:
    blocks = zip(torch.split(suspects, 256), torch.split(others, 256), strict=True)
    cosines = [(vectors[own, None] * vectors[theirs]).sum(2) for own, theirs in blocks]
    return (1 - torch.cat(cosines)).clamp(min=0)
