"""The two ways to get an `Analysis`: from arrays in memory, and from a saved run."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from ..analysis.classifiers import fit_classifiers
from ..analysis.method import Scoring
from ..analysis.tally import Goal
from ..analysis.tiers import DEFAULT_GROUP_LIMITS
from ..errors import unknown
from ..runs import catalog
from .analysis import Analysis
from .changes import Mix, mix_text

OPTIONS = ("goal", "mix", "groups", "bins", "binning")


def analyse(
    arrays: Mapping[str, ArrayLike] | None = None,
    *,
    goal: Goal = Scoring.goal,
    mix: Mix = Scoring.mix,
    groups: tuple[int, int] = DEFAULT_GROUP_LIMITS,
    bins: int = Scoring.bins,
    binning: str = Scoring.binning,
    **named: ArrayLike,
) -> Analysis:
    """Check a model's outputs, and fit every classifier that they allow.

    Args:
        arrays: Arrays by name, as `ltui import` reads them: `val_logits`, `val_labels`,
            `test_logits`, `train_counts`, `weight` and so on.
        goal: What τ, regularisation and the pick maximise: 'macro-f1', 'accuracy' or
            'balanced-accuracy'.
        mix: The class frequencies expected in use: 'split' (as validation has them), 'balanced',
            'train', or a count for each class, in order or by name.
        groups: Few-shot classes have fewer training images than the first count, and many-shot
            ones more than the second.
        bins: The number of bins of ECE and the reliability diagram.
        binning: 'width' for bins of equal width, or 'mass' for equally full ones.
        **named: More arrays.

    Raises:
        InputError: If the arrays disagree, or a name is neither an array's nor an option's.
    """
    from ..importing.arrays import from_arrays

    scoring = Scoring(goal, mix_text(mix), bins, binning)
    given = {name: np.asarray(values) for name, values in {**(arrays or {}), **named}.items()}
    for name in named:
        if not given[name].ndim or get_close_matches(name, OPTIONS, cutoff=0.8):
            raise unknown("option of analyse", name, OPTIONS)
    imported = from_arrays(given, groups=groups)
    fitted = dict(imported.outputs.arrays)
    for new in fit_classifiers(imported.outputs, scoring):
        fitted |= new
    return Analysis.of_outputs(replace(imported.outputs, arrays=fitted), scoring, imported.notes)


def open(run: str | PathLike[str]) -> Analysis:
    """Open a saved run, with its goal, its mix and the choice that was kept with it.

    Args:
        run: The run's name, or its folder.

    Raises:
        InputError: If there is no such run, or it has no results yet.
    """
    return Analysis.of_run(catalog.find(str(run)))
