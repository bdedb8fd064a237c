"""A plane to draw features on."""

import numpy as np

from ..types import Floats, Ints
from .sampling import stratified

MAP_SAMPLES = 4000


def map_rows(labels: Ints) -> Ints:
    """The samples on the map: equal numbers per class, so that the tail shows."""
    return stratified(labels, MAP_SAMPLES, even=True)


def principal_components(features: Floats, count: int = 2) -> Floats:
    """The leading components by subspace iteration (Halko et al., 2011): (samples, count)."""
    x = features.astype(np.float32)
    x -= x.mean(axis=0)
    basis = np.random.default_rng(0).standard_normal((x.shape[1], count + 14), np.float32)
    for _ in range(6):
        basis = np.linalg.qr(x.T @ (x @ basis))[0]
    left, singular, _ = np.linalg.svd(x @ basis, full_matrices=False)
    components = (left * singular)[:, :count]
    return np.pad(components, ((0, 0), (0, count - components.shape[1])))
