"""The slider that drives the classifier's τ or, where it has none, the temperature."""

import math
from dataclasses import replace

from engine.analysis.calibrators import CALIBRATORS
from engine.analysis.evaluation import Method
from engine.analysis.tau import RANGES
from engine.reporting.sheets import percent
from ltui.draw.classes import signed
from ltui.draw.grid import Span
from ltui.screen.base import app_of
from ltui.screen.figures import View
from ltui.screen.session import Session
from ltui.screen.widgets.slider import Slider, Track

DECADES = 2
"""The temperature's track is logarithmic, from 0.01 to 100."""

SPLIT_NAMES = {"val": "validation"}


class MethodSlider(Slider):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    @property
    def view(self) -> View:
        assert self.session.view
        return self.session.view

    def track(self) -> Track | str:
        session, tau = self.session, app_of(self).tau
        if not session.view:
            return ""
        view, method = self.view, self.view.method
        if not view.outputs.scored:
            return "Only confidences were given; with logits, the slider corrects the model."
        source = SPLIT_NAMES.get(view.outputs.fit_split, view.outputs.fit_split)
        if not view.has_tau:
            value = self._temperature()
            fitted = CALIBRATORS[method.calibrator].has_temperature
            remark = f"fitted on {source}" if fitted else "b fits it"
            if method.temperature:
                remark = "set by hand; b refits"
            position = None if value is None else (math.log10(value) + DECADES) / (2 * DECADES)
            return Track(
                f"T = {'…' if value is None else f'{value:#.3g}'}",
                position,
                ("0.01", "100"),
                None,
                (remark, "muted"),
            )
        limit, curve = session.tau_limit, session.curve
        remark = f"best on {source} {f'{curve.best:.2f}' if curve else '…'}"
        if curve and view.evaluator.thin:
            remark = "thin validation: use 1.00"
        label = f"{tau} = {'…' if method.tau is None else f'{method.tau:.2f}'}"
        position = None if method.tau is None else method.tau / limit
        return Track(
            label,
            position,
            ("0", str(limit)),
            curve.best / limit if curve else None,
            (remark, "good" if curve else "muted"),
        )

    def readout(self) -> list[list[Span]]:
        session = self.session
        figures, confidence = session.figures, session.confidence
        if not figures:
            return []
        accuracy = figures.accuracy
        role = "title" if figures.view == session.view else "faint"
        change, tone = signed(accuracy.balanced - figures.baseline.balanced)
        parts = [
            [
                ("balanced ", "muted"),
                (percent(accuracy.balanced), role),
                (f" ({change})" if change else "", tone),
            ]
        ]
        if groups := figures.view.outputs.groups:
            parts += [
                [(f"{name} ", name), (percent(value), role)]
                for name, value in accuracy.by_group(groups).items()
            ]
        if (
            confidence
            and self.view.has_tau
            and CALIBRATORS[self.view.method.calibrator].has_temperature
        ):
            settled = confidence.view == session.view and not confidence.provisional
            parts.append(
                [
                    ("T ", "muted"),
                    (f"{confidence.temperature:#.3g}", "title") if settled else ("pending", "few"),
                ]
            )
        parts.append([("accuracy ", "muted"), (percent(accuracy.overall), role)])
        if interval := accuracy.interval():
            parts.append([(f"balanced ±{50 * (interval[1] - interval[0]):.1f} at 95%", "muted")])
        return parts

    def question(self) -> str:
        return (
            f"{app_of(self).tau}, from 0 to {RANGES[-1]}"
            if self.view.has_tau
            else "Temperature, above 0"
        )

    def step(self, hundredths: int) -> None:
        if not self.view.has_tau:
            self.set(min(max((self._temperature() or 1) * math.exp(hundredths / 100), 1e-6), 1e6))
        elif (tau := self.view.method.tau) is not None:
            self.set(min(max(tau + hundredths / 100, 0), self.session.tau_limit))

    def drag(self, position: float) -> None:
        self.set(
            position * self.session.tau_limit
            if self.view.has_tau
            else 10 ** (DECADES * (2 * position - 1))
        )

    def reset(self) -> None:
        self._choose(
            replace(self.view.method, tau=0.0)
            if self.view.has_tau
            else self.view.method.uncalibrated
        )

    def set(self, value: float | None) -> None:
        method = self.view.method
        if not self.view.has_tau:
            if value is not None and not 1e-6 <= value <= 1e6:
                raise ValueError("the temperature must be between 0.000001 and 1,000,000")
            if value is not None or not CALIBRATORS[method.calibrator].has_temperature:
                method = replace(method, calibrator="temperature")
            self._choose(replace(method, temperature=value))
        elif value is None:
            self._choose(
                replace(method, tau=self.session.curve.best if self.session.curve else None)
            )
        elif 0 <= value <= RANGES[-1]:
            self._choose(replace(method, tau=round(value, 2) + 0.0))
        else:
            raise ValueError(f"it must be between 0 and {RANGES[-1]}")

    def _choose(self, method: Method) -> None:
        if method != self.view.method:
            self.session.choose(method)

    def _temperature(self) -> float | None:
        method, confidence = self.view.method, self.session.confidence
        if method.temperature or not CALIBRATORS[method.calibrator].has_temperature:
            return method.temperature or 1.0
        return confidence.temperature if confidence and confidence.view == self.view else None
