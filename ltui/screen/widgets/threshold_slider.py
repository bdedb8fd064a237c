"""The slider that sets the confidence below which the model does not answer."""

from dataclasses import dataclass

import numpy as np

from engine.analysis.selective import TARGET_ACCURACY, RiskCoverage, Selection
from engine.reporting.sheets import percent
from ltui.draw.grid import Span
from ltui.screen.base import app_of
from ltui.screen.figures import View
from ltui.screen.session import Session
from ltui.screen.widgets.method_slider import SPLIT_NAMES
from ltui.screen.widgets.slider import Slider, Track


@dataclass(frozen=True, eq=False)
class Selective:
    view: View
    curve: RiskCoverage
    on_validation: RiskCoverage

    @classmethod
    def of(cls, view: View) -> "Selective":
        shown, fitting = (
            view.evaluator.risk_coverage(view.method, s)
            for s in (view.split, view.outputs.fit_split)
        )
        return cls(view, shown, fitting)


class ThresholdSlider(Slider):
    """It moves by coverage, since the thresholds that matter crowd just below 1."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.selective: Selective | None = None
        self.target = TARGET_ACCURACY

    def selection(self, threshold: float | None = None) -> Selection:
        assert self.selective
        return self.selective.curve.at(
            self.session.threshold or 0.0 if threshold is None else threshold
        )

    def track(self) -> Track | str:
        if not self.selective or self.selective.view != self.session.view:
            return ""
        best = self.selective.on_validation.threshold_for(self.target)
        goal = f"{100 * self.target:g}%"
        remark: Span = (
            (f"none gives {goal}", "few")
            if best is None
            else (f"{goal} on {self.selective.view.outputs.fit_split}: {best:.4f}", "good")
        )
        place = None if best is None else self.selection(best).coverage
        return Track(
            f"conf ≥ {self.session.threshold or 0:.4f}",
            self.selection().coverage,
            ("0%", "100%"),
            place,
            remark,
        )

    def readout(self) -> list[list[Span]]:
        if not self.selective:
            return []
        kept, split = self.selection(), self.selective.view.split
        return [
            [
                ("answers ", "muted"),
                (f"{percent(kept.coverage)}%", "title"),
                (f" of {SPLIT_NAMES.get(split, split)}", "muted"),
            ],
            [("accuracy of those ", "muted"), (percent(kept.accuracy), "title")],
        ]

    def question(self) -> str:
        return "The accuracy wanted, such as 99.5"

    def step(self, hundredths: int) -> None:
        assert self.selective
        curve, now = self.selective.curve, self.selection().coverage
        here, there = np.searchsorted(curve.coverage, [now - 1e-12, now + hundredths / 500])
        # Many samples can share a confidence, and a step must get past them.
        self._accept(int(min(there, here - 1) if hundredths < 0 else max(there, here + (now > 0))))

    def drag(self, position: float) -> None:
        assert self.selective
        self._accept(int(np.searchsorted(self.selective.curve.coverage, position)))

    def reset(self) -> None:
        self._set_threshold(None)

    def set(self, value: float | None) -> None:
        assert self.selective
        if value is not None and not 0 < value <= 100:
            raise ValueError("give a percentage, such as 99.5")
        if value is not None:
            self.target = value / 100 if value > 1 else value
        best = self.selective.on_validation.threshold_for(self.target)
        if best is None:
            app_of(self).tell(f"No threshold reaches {100 * self.target:g}% accuracy.")
        self._set_threshold(self.session.threshold if best is None else best)

    def _accept(self, point: int) -> None:
        assert self.selective
        curve = self.selective.curve
        self._set_threshold(curve.cut_after(min(max(point, 0), len(curve.risk) - 1)))

    def _set_threshold(self, threshold: float | None) -> None:
        self.session.set_threshold(threshold or None)
