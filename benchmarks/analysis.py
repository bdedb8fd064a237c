"""Calibration, importing and fitting heads at ImageNet's size, beside other libraries."""

import numpy as np

from benchmarks.measure import best_of, command, events, model_outputs, results_of
from engine.analysis.predictions import predict
from engine.analysis.reliability import reliability
from engine.analysis.scores import Scores
from engine.analysis.temperature import fit_temperature


def calibration(settings):
    import torch
    from sklearn.calibration import _TemperatureScaling
    from torchmetrics.functional.classification import multiclass_calibration_error

    arrays = model_outputs(settings.counts(1000), settings.scaled(50_000), splits=["val"])
    z, labels = arrays["val_logits"], arrays["val_labels"]
    scores, weights = Scores.of(z), np.full(len(z), 1 / len(z))
    ours, (temperature, _) = best_of(3, lambda: fit_temperature(scores, labels, weights))
    theirs, fitted = best_of(1, lambda: _TemperatureScaling().fit(z, labels))
    nll = [
        predict(Scores.of(z.astype(float)), t, labels).nll.mean()
        for t in (temperature, 1 / float(fitted.beta_))
    ]
    yield (
        f"Temperature fit, {len(z):,} × 1,000",
        (
            f"{ours:.2f} s, {theirs / ours:.1f}× scikit-learn's speed; NLL {nll[0]:.9f} against"
            f" {nll[1]:.9f}"
        ),
    )

    def ece():
        predictions = predict(scores)
        return reliability(predictions.confidence, predictions.answers == labels).ece

    ours, value = best_of(5, ece)
    tensors = torch.from_numpy(z), torch.from_numpy(labels)
    theirs, other = best_of(5, lambda: multiclass_calibration_error(*tensors, 1000))
    yield (
        "ECE from those logits",
        (
            f"{1000 * ours:.0f} ms, {theirs / ours:.1f}× torchmetrics' speed; {value:.6f} against"
            f" {other:.6f}"
        ),
    )


def importing(settings):
    arrays = model_outputs(settings.counts(1000), settings.scaled(50_000), splits=["test"])
    np.savez(settings.folder / "a.npz", **arrays)
    seconds, megabytes = command("import", settings.folder / "a.npz")
    size = sum(array.nbytes for array in arrays.values()) / 1e6
    yield (
        f"Importing {len(arrays['test_labels']):,} × 1,000 logits",
        f"{seconds:.1f} s; {megabytes:.0f} MB, {megabytes / size:.1f}× the arrays",
    )
    yield (
        "Its first report; again",
        "; ".join(f"{command('report', 'a')[0]:.1f} s" for _ in range(2)),
    )


def heads(settings):
    counts = settings.counts(settings.scaled(1000))
    arrays = model_outputs(counts, 20 * len(counts), 2048, ("train", "val", "test"), features=True)
    np.savez(settings.folder / "a.npz", **arrays)
    seconds, megabytes = command("import", settings.folder / "a.npz")
    began, ended = (
        next(e["time"] for e in events("a", "progress") if e["task"].startswith(task))
        for task in ("Fitting", "Scoring")
    )
    yield (
        f"Four heads on {counts.sum():,} × 2,048 features",
        f"{ended - began:.0f} s; the whole import {seconds:.0f} s and {megabytes:.0f} MB",
    )
    rows = [row for row in results_of("a").rows if row.calibrator == "none"]
    yield (
        "Their balanced accuracy",
        ", ".join(f"{row.classifier} {row.balanced_accuracy:.1%}" for row in rows),
    )
