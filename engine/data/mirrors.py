"""Whether a mirror changes what an image is of, as it does for digits, text and road signs."""

import numpy as np

from ..analysis.sampling import stratified
from ..types import Floats, Ints
from .store import Reader

SAMPLES, SIDE = 3000, 16
EVIDENCE = 3
"""Standard deviations of McNemar's statistic."""


def mirror_sensitive(read: Reader, rows: Ints, labels: Ints) -> Ints:
    """The classes whose images find a nearest neighbour of their class less often once mirrored.

    Pixels make a poor classifier, but one that is equally poor both ways round unless the side
    matters. All classes, where the evidence is spread over them.
    """
    sample = stratified(labels, SAMPLES, even=True)
    labels = labels[sample]
    parts = np.array_split(rows[sample], len(sample) // 64 + 1)
    images = np.concatenate([_sketches(read(part).astype(np.float32)) for part in parts])
    reference = images.reshape(len(images), -1)

    def matched(queries: Floats) -> Ints:
        similarity = queries.reshape(reference.shape) @ reference.T
        np.fill_diagonal(similarity, -np.inf)
        return np.asarray(labels[similarity.argmax(axis=1)] == labels, int)

    change = matched(images) - matched(images[:, :, ::-1])
    lost, changed = np.bincount(labels, change), np.bincount(labels, change**2)
    if len(found := np.flatnonzero(lost > EVIDENCE * np.sqrt(changed))):
        return found
    return np.flatnonzero(lost >= 0) if lost.sum() > EVIDENCE * np.sqrt(changed.sum()) else found


def _sketches(images: Floats) -> Floats:
    """Small, and without brightness or contrast."""
    for axis in (1, 2):
        size = images.shape[axis]
        # Each cell's share of each pixel, so that a sketch's mirror is the mirror's sketch.
        pooling = np.eye(size, dtype=np.float32).repeat(SIDE, 0).reshape(SIDE, size, size).mean(1)
        images = np.moveaxis(np.tensordot(pooling, images, (1, axis)), 0, axis)
    images = images - images.mean(axis=(1, 2, 3), keepdims=True)
    sketches: Floats = images / (images.std(axis=(1, 2, 3), keepdims=True) + 1e-6)
    return sketches
