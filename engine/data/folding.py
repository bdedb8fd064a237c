"""Whether a pool is cross-validated, and which of its images each fold scores."""

import numpy as np

from ..config.options import Config
from ..errors import InputError
from ..types import Ints
from .assignment import Clusters, assign_folds

USUAL_FOLDS = 5


def cross_validates(config: Config, *, pooled: bool, frozen: bool) -> bool:
    """Tell whether to cross-validate. Raises InputError if that is asked for and cannot be."""
    obstacle = None
    if not pooled:
        obstacle = "one pool of images, and this data comes with its own splits"
    elif config.patience:
        obstacle = "a fixed number of epochs, since --patience would choose by the scored fold"
    if config.folds is None:
        return frozen and not (obstacle or config.benchmark)
    if config.folds > 1 and obstacle:
        raise InputError(f"--folds needs {obstacle}")
    return config.folds > 1


def fold_pool(pool: Ints, labels: Ints, groups: Clusters, wanted: int | None) -> Ints:
    """Give each row of the source its fold, or -1 if it is not in the pool."""
    folds = np.full(len(labels), -1)
    count = wanted or min(USUAL_FOLDS, groups[pool].count)
    folds[pool] = assign_folds(groups[pool], labels[pool], count)
    return folds


def testable(rows: Ints, train: Ints, labels: Ints, folds: Ints) -> Ints:
    """The rows whose class has training images in another fold. No head could get the rest right.

    That leaves none unless it holds for two classes, since one alone tests nothing.
    """
    trained = np.zeros((labels.max() + 1, folds.max() + 1), bool)
    trained[labels[train], folds[train]] = True
    elsewhere = trained.sum(axis=1, keepdims=True) > trained
    found: Ints = rows[elsewhere[labels[rows], folds[rows]]]
    return found if len(np.unique(labels[found])) > 1 else found[:0]
