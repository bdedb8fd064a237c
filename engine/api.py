"""ltui from Python: the same results, reports and exports, from arrays in memory."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .analysis.accuracy import DEFAULT_GROUP_LIMITS
from .analysis.classifiers import fit_classifiers
from .analysis.evaluation import Evaluator, Scoring
from .errors import InputError
from .importing.arrays import Imported, from_arrays
from .importing.saving import save
from .reporting import formats
from .reporting.results import Results
from .reporting.selection import select
from .types import Floats, Json

__all__ = ["Analysis", "InputError", "analyse"]


def analyse(
    arrays: Mapping[str, ArrayLike] | None = None,
    *,
    groups: tuple[int, int] = DEFAULT_GROUP_LIMITS,
    bins: int = Scoring.bins,
    binning: str = Scoring.binning,
    mix: str = Scoring.mix,
    **named: ArrayLike,
) -> "Analysis":
    """Check a model's outputs and fit what they allow. Arrays are named as for `ltui import`."""
    given = {name: np.asarray(values) for name, values in {**(arrays or {}), **named}.items()}
    imported = from_arrays(given, groups=groups)
    fitted = dict(imported.outputs.arrays)
    for new in fit_classifiers(imported.outputs):
        fitted |= new
    outputs = replace(imported.outputs, arrays=fitted)
    return Analysis(Imported(outputs, imported.notes), Scoring(bins, binning, mix))


class Analysis:
    """Validation picks any `classifier`, `calibrator` or `tau` that a call leaves out."""

    def __init__(self, imported: Imported, scoring: Scoring) -> None:
        self._imported = imported
        self._evaluator = Evaluator(imported.outputs, scoring)

    def report(self, split: str | None = None, *, tau: float | None = None) -> Json:
        """What `ltui report --json` prints."""
        report = Results(self._evaluator, split).report(tau)
        return {"run": "arrays", **report, "notes": [*self._imported.notes, *report["notes"]]}

    def render(self, format: str = "md", split: str | None = None) -> str:
        """The report as 'md', 'csv', 'json' or 'html'."""
        return formats.render(self.report(split), format)

    def predict(
        self,
        inputs: ArrayLike,
        *,
        classifier: str | None = None,
        calibrator: str | None = None,
        tau: float | None = None,
    ) -> Floats:
        """Calibrated probabilities: from features if the outputs had them, else from scores."""
        import torch

        from .export.corrected import for_arrays

        selected = select(
            self._evaluator, None, {"classifier": classifier, "calibrator": calibrator, "tau": tau}
        )
        built = for_arrays(self._evaluator.outputs, selected)
        values = np.asarray(inputs, np.float32)
        if values.shape[1:] != built.example.shape[1:]:
            raise InputError(
                f"expected {built.input} of shape (samples, {built.example.shape[1]}), not"
                f" {values.shape}"
            )
        return np.asarray(built.module(torch.tensor(values)))

    def export(
        self,
        path: str | Path,
        *,
        classifier: str | None = None,
        calibrator: str | None = None,
        tau: float | None = None,
        overwrite: bool = False,
    ) -> list[Path]:
        """What `ltui export` writes; returns the files."""
        from .export import corrected, files

        outputs = self._evaluator.outputs
        selected = select(
            self._evaluator, None, {"classifier": classifier, "calibrator": calibrator, "tau": tau}
        )
        return files.write(
            corrected.for_arrays(outputs, selected),
            outputs,
            selected,
            Path(path),
            {},
            overwrite=overwrite,
        )

    def save(self, name: str) -> Path:
        """Make a run of it, for `ltui open NAME`."""
        run, worker = save(self._imported, name, "arrays")
        if worker:
            worker.wait()
        return run.path
