import numpy as np
import pytest
from sklearn.metrics import f1_score

from engine.analysis.samples import Samples
from engine.analysis.slices import slices


def draw(rng, drop, grouped):
    """Twelve sites of very different sizes. In groups of five, all samples fare alike."""
    copies = 5 if grouped else 1
    site = rng.choice(12, 3000 // copies, p=0.7 ** np.arange(12) / (0.7 ** np.arange(12)).sum())
    labels = rng.integers(4, size=len(site))
    answers = np.where(rng.random(len(site)) < 0.85 - drop * (site == 2), labels, (labels + 1) % 4)
    site, labels, answers, group = (
        a.repeat(copies) for a in (site, labels, answers, np.arange(len(site)))
    )
    return site.astype(str), answers, Samples(labels, 4, None, group if grouped else None)


def test_a_slices_figures_are_those_of_its_samples():
    values, answers, samples = draw(np.random.default_rng(0), 0.3, False)
    worst, *others = slices("site", values, answers, samples)
    own = values == "2"
    assert (worst.value, worst.n, worst.worse) == ("2", own.sum(), True)
    assert worst.accuracy == pytest.approx(np.mean(answers[own] == samples.labels[own]))
    assert worst.macro_f1 == pytest.approx(
        f1_score(samples.labels[own], answers[own], average="macro")
    )
    assert [each.accuracy for each in others] == sorted(each.accuracy for each in others)


@pytest.mark.parametrize("grouped", [False, True])
def test_only_a_slice_that_is_really_worse_is_called_so(grouped):
    rng = np.random.default_rng(0)

    def called(drop, draws):
        found = (slices("site", *draw(rng, drop, grouped)) for _ in range(draws))
        return np.mean([any(each.worse for each in column) for column in found])

    assert called(0, 200) < 0.08
    assert called(0.25, 30) > 0.9
