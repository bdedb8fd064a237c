"""Several runs side by side."""

from collections.abc import Sequence

import numpy as np

from ..analysis.intervals import Gain, paired_gain
from ..analysis.outputs import Outputs
from ..reporting.comparison import Compared
from .analysis import Analysis


def compare(analyses: Sequence[Analysis]) -> list[Compared]:
    """Each run as trained and as shipped, and its gain over the first on the same samples."""
    first = analyses[0]
    records: list[Compared] = []
    for analysis in analyses:
        outputs = analysis.outputs
        as_trained, shipped = analysis.main_rows()
        records.append(
            Compared(
                run=analysis.name,
                split=outputs.test_split,
                n=len(outputs.labels(outputs.test_split)),
                classes=len(outputs.classes),
                goal=analysis.scoring.goal,
                as_trained=as_trained,
                shipped=shipped,
                gain_over_first=_gain(analysis, first) if records else None,
                config=analysis.manifest.config,
                preprocessing=analysis.card.preprocessing,
                published=analysis.manifest.published,
            )
        )
    return records


def _gain(analysis: Analysis, first: Analysis) -> Gain | None:
    """In the first run's goal; None unless both were scored on the same samples."""
    if not _same_samples(analysis.outputs, first.outputs):
        return None
    samples = first.evaluator.samples(first.outputs.test_split)
    return paired_gain(first.scoring.goal, analysis.answers(), first.answers(), samples)


def _same_samples(a: Outputs, b: Outputs) -> bool:
    same_labels = np.array_equal(a.labels(a.test_split), b.labels(b.test_split))
    if not same_labels or len(a.classes) != len(b.classes):
        return False
    x, y = (outputs.samples(outputs.test_split, "images") for outputs in (a, b))
    if x is None or y is None or x.shape != y.shape:
        return True
    # Thumbnails differ a little with the size that they were made from; other images, a lot.
    return bool(np.abs(x[:256].astype(np.int16) - y[:256]).mean() < 16)
