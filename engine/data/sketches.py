"""A small sample of images as tiny pictures, for quick questions about what resembles what."""

from dataclasses import dataclass

import numpy as np

from ..analysis.sampling import stratified
from ..types import Bools, Floats, Ints
from .store import Reader

SAMPLES, SIDE = 3000, 16


@dataclass(frozen=True)
class Sketches:
    rows: Ints
    pictures: Floats
    """As (n, SIDE, SIDE, channels), without brightness or contrast."""
    grain: Floats
    """At full size: above 0 for edges that mostly lie flat, and below for upright ones."""

    @classmethod
    def of(cls, read: Reader, rows: Ints, labels: Ints) -> "Sketches":
        """Sketch the classes in equal numbers while they last. `labels` has one for each row."""
        sample = rows[stratified(labels, SAMPLES, even=True)]
        pictures, grain = [], []
        for part in np.array_split(sample, len(sample) // 64 + 1):
            images = read(part).astype(np.float32)
            pictures.append(_shrunk(images))
            grain.append(np.log(_change(images, axis=1) / _change(images, axis=2)))
        return cls(sample, np.concatenate(pictures), np.concatenate(grain))

    def nearest(self, queries: Floats, allowed: Bools) -> Ints:
        """For each picture, or changed copy of it, the most similar one that its row allows."""
        reference = self.pictures.reshape(len(self.pictures), -1)
        similarity = queries.reshape(reference.shape) @ reference.T
        return np.asarray(np.where(allowed, similarity, -np.inf).argmax(axis=1))


def _change(images: Floats, axis: int) -> Floats:
    return np.asarray(np.abs(np.diff(images, axis=axis)).sum(axis=(1, 2, 3)) + 1)


def _shrunk(images: Floats) -> Floats:
    for axis in (1, 2):
        size = images.shape[axis]
        # Each cell's share of each pixel, so that a sketch's mirror is the mirror's sketch.
        pooling = np.eye(size, dtype=np.float32).repeat(SIDE, 0).reshape(SIDE, size, size).mean(1)
        images = np.moveaxis(np.tensordot(pooling, images, (1, axis)), 0, axis)
    images = images - images.mean(axis=(1, 2, 3), keepdims=True)
    sketches: Floats = images / (images.std(axis=(1, 2, 3), keepdims=True) + 1e-6)
    return sketches
