from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import recall_score

from engine.analysis import keys
from engine.api import analyse
from engine.api.compare import compare
from tests.helpers import long_tailed


def on_rows(arrays, rows, order):
    """The model's answers on some samples, with its classes in some order."""
    labels, z = arrays["test_labels"][rows], arrays["test_logits"][rows]
    analysis = analyse(
        logits=z[:, order], labels=np.argsort(order)[labels], classes=[f"c{c}" for c in order]
    )
    outputs = analysis.outputs.with_arrays({keys.samples("test", "identities"): rows.astype("S16")})
    return replace(analysis, evaluator=type(analysis.evaluator)(outputs))


def test_runs_are_paired_on_the_images_that_they_share_and_by_class_name():
    arrays = long_tailed()
    better = arrays | {"test_logits": arrays["test_logits"] - 0.5 * np.log(arrays["train_counts"])}
    first = on_rows(arrays, np.arange(400), np.arange(10))
    second = on_rows(better, np.arange(599, 99, -1), np.arange(10)[::-1])
    _, record = compare([first, second])
    was, now = (
        recall_score(a["test_labels"][100:400], a["test_logits"][100:400].argmax(1), average=None)
        for a in (arrays, better)
    )
    assert record.shared == 300
    assert [change.recall for change in record.class_changes] == pytest.approx(now - was)
    assert compare([first, on_rows(better, np.arange(400, 600), np.arange(10))])[1].shared is None
