"""Thumbnails kept by each image's identity, so that a changed list decodes only its new images."""

from collections.abc import Iterator

import numpy as np

from ..data.sources.source import Source, digest
from ..data.store import Store, decode_each
from ..geometry import Geometry
from ..types import Array, Ints, Pixels, Progress
from .feature_cache import cached_features, shared_folder


def cached_thumbnails(
    source: Source, rows: Ints, identities: Array, geometry: Geometry, progress: Progress
) -> Store:
    """Decode the images in `rows`, which ascend, unless the cache has them."""
    blank = np.zeros(geometry.shape, np.uint8)

    def decoded(places: Ints) -> Iterator[Pixels | str]:
        return decode_each(map(source.fetch, rows[places].tolist()), geometry)

    def flattened(places: Ints) -> Iterator[Pixels]:
        for image in decoded(places):
            yield (blank if isinstance(image, str) else image).reshape(1, 1, -1)

    (flat,) = cached_features(
        shared_folder(digest([geometry])),
        identities[rows],
        flattened,
        lambda done: progress("Decoding images", done, len(rows)),
    )
    images, unreadable = flat.reshape(-1, *geometry.shape), {}
    # A blank may stand for a file that could not be read, and that can be now.
    blanks = np.flatnonzero(~flat.any(axis=1))
    for place, image in zip(blanks, decoded(blanks), strict=True):
        if isinstance(image, str):
            unreadable[int(rows[place])] = image
        else:
            images[place] = image
    return Store(lambda wanted: images[np.searchsorted(rows, wanted)], unreadable)
