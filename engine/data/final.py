"""`--final`: the held-out images as one fold, which the shipped model trains on too."""

from dataclasses import replace

import numpy as np

from ..analysis.outputs import UNKNOWN
from ..config.options import Config
from ..errors import InputError
from .splits import Splits

MOST_SHIFT = 0.1
"""The total variation by which training's class shares may move, for τ and calibration to hold."""


def with_final(splits: Splits, config: Config) -> Splits:
    """Have every labelled image train, if the options ask for that and no folds do so already."""
    if not config.final or splits.folds is not None:
        return splits
    if config.imbalance or config.counts:
        raise InputError("--final trains on every image, so training cannot be cut as well")
    folds = np.zeros(len(splits.labels), np.int64)
    folds[splits.rows["train"]] = -1
    everything = np.setdiff1d(splits.all_rows, splits.rows.get(UNKNOWN, []))
    final = replace(splits, rows=splits.rows | {"train": everything}, folds=folds)
    before, after = (each.train_counts / each.train_counts.sum() for each in (splits, final))
    if not splits.pooled and np.abs(before - after).sum() / 2 > MOST_SHIFT:
        raise InputError(
            "the given splits have such different class shares that τ and calibration would not"
            " hold for a model trained on them all; give the images as one pool, or drop --final"
        )
    return final


def final_note(held_out: Splits, final: Splits) -> str:
    """What a reader of a final run's figures must know."""
    return (
        f"These figures are the earlier, held-out run's, which trained on"
        f" {len(held_out.rows['train']):,} images. The shipped model trained again on all"
        f" {len(final.rows['train']):,}, with that run's epochs, method, τ, calibration and"
        " promises; only new images can test it"
    )
