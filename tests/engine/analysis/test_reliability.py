import numpy as np
import pytest

from benchmarks.statistics import PASSES, calibration_draws
from engine.analysis.reliability import reliability


def right_as_often_as(accuracy):
    """Outcomes that follow the accuracies with no luck."""
    return np.diff(np.floor(np.cumsum(accuracy) + 0.5), prepend=0) > 0


@pytest.mark.parametrize("sharpness", [1, 200])
@pytest.mark.parametrize(
    ("count", "classes", "clustering", "weighted"),
    [
        (100, 2, None, False),
        (2000, 1000, None, False),
        (2000, 10, None, True),
        (1000, 10, "bursts", False),
        (1000, 10, "patients", True),
    ],
)
def test_a_calibrated_model_passes_and_its_interval_holds_zero(
    count, classes, sharpness, clustering, weighted
):
    alarms, covered = calibration_draws(count, classes, sharpness, clustering, weighted, 300)
    assert alarms < 0.08
    assert covered >= 0.9


@pytest.mark.parametrize("clustering", [None, "patients"])
def test_a_miscalibrated_model_fails_and_its_interval_holds_its_ece(clustering):
    alarms, covered = calibration_draws(2000, 10, 6, clustering, False, 100, lag=0.2)
    assert alarms > 0.95
    assert covered >= 0.9


@pytest.mark.parametrize("count", [100, 5000, 500_000])
@pytest.mark.parametrize(("sign", "verdict"), [(1, "over-confident"), (-1, "under-confident")])
def test_a_gap_of_four_standard_errors_is_found(count, sign, verdict):
    confidence = np.linspace(0.05, 0.95, count)
    error = np.sqrt((confidence * (1 - confidence)).sum()) / count
    right = right_as_often_as(np.clip(confidence - sign * 4 * error, 0, 1))
    assert reliability(confidence, right).verdict == verdict


def test_gaps_that_cancel_are_found():
    confidence = np.linspace(0.2, 0.8, 3000)
    right = right_as_often_as(confidence + np.where(confidence < 0.5, 0.08, -0.08))
    assert reliability(confidence, right).verdict == "over- and under-confident"


def test_a_rare_class_cannot_hide_among_calibrated_ones():
    confidence = np.append(np.linspace(0.5, 1, 200_000), np.full(43, 0.75))
    right = np.append(right_as_often_as(confidence[:200_000]), np.arange(43) == 0)
    answers = np.append(np.arange(200_000) // 100_000, np.full(43, 5))
    blind = reliability(confidence, right)
    assert (blind.verdict, blind.worst_class) == ("calibrated within noise", None)
    diagram = reliability(confidence, right, answers=answers)
    assert (diagram.verdict, diagram.worst_class) == ("over-confident", 5)


@pytest.mark.filterwarnings("error")
def test_certain_answers_pass_until_one_is_wrong():
    confidence, answers = np.ones(50), np.arange(50) % 3
    assert reliability(confidence, np.ones(50, bool), answers=answers).verdict in PASSES
    diagram = reliability(confidence, np.arange(50) != 4, answers=answers)
    assert (diagram.verdict, diagram.worst_class) == ("over-confident", 1)
