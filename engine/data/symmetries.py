"""Whether a mirror or a turn changes what an image is of: it does for digits, but not for cells.

Pixels make a poor classifier, but one that is equally poor in any pose unless the pose matters.
"""

from dataclasses import dataclass

import numpy as np

from ..types import Floats, Ints
from .sketches import Sketches

EVIDENCE = 3
"""Standard deviations of McNemar's statistic."""

SLIGHT = 0.25
"""A loss of this share of the matches, or twice that in one class, is put down to lighting. Blood
cells lose a tenth when turned, CIFAR-10's photographs two thirds, and mirrored digits three fifths.
"""


@dataclass(frozen=True)
class Symmetries:
    sided: Ints
    """The classes that a mirror changes."""
    any_way_up: bool
    """Whether the images are shown to have no upright side."""


def find_symmetries(
    sketches: Sketches, labels: Ints, groups: Ints, slight: float = SLIGHT
) -> Symmetries:
    """Test whether a mirrored or turned image's nearest neighbour is less often of its class.

    `labels` and `groups` are indexed by the sketches' rows. Neighbours come from other groups,
    since an image's sibling would match it in one pose alone.
    """
    labels, groups, pictures = labels[sketches.rows], groups[sketches.rows], sketches.pictures
    strangers = groups[:, None] != groups

    def matches(posed: Floats) -> Ints:
        return np.asarray(labels[sketches.nearest(posed, strangers)] == labels, int)

    upright = matches(pictures)
    poses = pictures[:, :, ::-1], pictures[:, ::-1], np.rot90(pictures, 1, (1, 2))
    mirrored, upturned, turned = map(matches, poses)
    any_way_up = not _has_grain(sketches.grain, labels) and all(
        _loses_little(upright, posed, labels) and not len(_harmed(upright, posed, labels, slight))
        for posed in (mirrored, upturned, turned)
    )
    return Symmetries(_harmed(upright, mirrored, labels, slight), any_way_up)


def _harmed(upright: Ints, posed: Ints, labels: Ints, slight: float) -> Ints:
    """The classes that surely lose many matches; all that lose any, if the evidence is spread."""
    change = upright - posed
    lost, changed = np.bincount(labels, change), np.bincount(labels, change**2)
    matched = np.bincount(labels, upright)
    found = np.flatnonzero(lost > np.maximum(EVIDENCE * np.sqrt(changed), 2 * slight * matched))
    needed = max(EVIDENCE * np.sqrt(changed.sum()), slight * _above_chance(upright, labels))
    return np.flatnonzero(lost > 0) if not len(found) and lost.sum() > needed else found


def _loses_little(upright: Ints, posed: Ints, labels: Ints) -> bool:
    """Whether a large loss is ruled out. It cannot be where pixels say little of the class."""
    change = upright - posed
    most = change.sum() + 2 * np.sqrt((change**2).sum() + 1)
    return bool(most < 1.5 * SLIGHT * _above_chance(upright, labels))


def _above_chance(matches: Ints, labels: Ints) -> float:
    return float(matches.sum() - (np.bincount(labels) ** 2).sum() / len(labels))


def _has_grain(grain: Floats, labels: Ints) -> bool:
    """Whether some class's edges mostly run one way, as in stripes too fine for a sketch."""
    for label in np.unique(labels):
        own = grain[labels == label]
        if len(own) > 4 and abs(own.mean()) > own.std() * max(1, EVIDENCE / len(own) ** 0.5):
            return True
    return False
