"""The slider that drives the classifier's τ or, where it has none, the temperature."""

import math
from dataclasses import replace

from engine.analysis.calibrators import CALIBRATORS
from engine.analysis.repertoire import TEMPERATURES
from engine.analysis.tally import GOAL_NAMES, GOALS
from engine.analysis.tau import RANGES
from engine.reporting.figures import percent
from ltui.draw.classes import signed
from ltui.draw.grid import Span
from ltui.screen.base import app_of
from ltui.screen.figures import View
from ltui.screen.session import Session
from ltui.screen.widgets.slider import Slider, Track

DECADES = 2
"""The temperature's track is logarithmic, from 0.01 to 100."""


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
        if not view.outputs.has_score_vectors:
            return "Only answers were given; with logits, the slider corrects the model."
        source = (
            "folds"
            if view.cross_validated
            else replace(view, split=view.outputs.fit_split).split_name
        )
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
        if curve and view.outputs.thin:
            remark = "too thin to tune; usual 1"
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
        figures = session.figures
        if not figures:
            return []
        tally, goal = figures.tally, figures.view.goal
        role = "title" if figures.view == self.view.answering else "faint"

        def figure(name: str, value: float | None, colour: str = "muted") -> list[Span]:
            return [(f"{name.removesuffix(' accuracy')} ", colour), (percent(value), role)]

        change, tone = signed(tally.score(goal) - figures.baseline.score(goal))
        tiers = {
            tier: figure(tier, tally.mean_recall(among), tier)
            for tier, among in figures.view.outputs.tiers.items()
        }
        parts = [[*figure(GOAL_NAMES[goal], tally.score(goal)), (change and f" ({change})", tone)]]
        parts += [figure(GOAL_NAMES[other], tally.score(other)) for other in GOALS if other != goal]
        parts += [*reversed(tiers.values()), figure("precision", tally.macro_precision)]
        if self.view.has_tau and self.view.method.calibrator in ("temperature", "vector", "platt"):
            fitted = session.settled_confidence
            value = (f"{fitted.temperature:#.3g}", "title") if fitted else ("pending", "few")
            parts.append([("T ", "muted"), value])
        if figures.interval:
            low, high = figures.interval
            parts.append([(f"{GOAL_NAMES[goal]} ±{50 * (high - low):.1f} at 95%", "muted")])
        return parts

    def question(self) -> str:
        return (
            f"{app_of(self).tau}, from 0 to {RANGES[-1]}"
            if self.view.has_tau
            else "Temperature, above 0"
        )

    def step(self, hundredths: int) -> None:
        if not self.view.has_tau:
            coldest, hottest = TEMPERATURES
            moved = (self._temperature() or 1) * math.exp(hundredths / 100)
            self.set(min(max(moved, coldest), hottest))
        elif (tau := self.view.method.tau) is not None:
            self.set(min(max(tau + hundredths / 100, 0), self.session.tau_limit))

    def drag(self, position: float) -> None:
        self.set(
            position * self.session.tau_limit
            if self.view.has_tau
            else 10 ** (DECADES * (2 * position - 1))
        )

    def reset(self) -> None:
        if self.view.has_tau:
            self.set(0)
        else:
            self.session.set_calibrator(self.view.method.calibrated("none"))

    def set(self, value: float | None) -> None:
        if self.view.has_tau:
            self._set_tau(value)
        else:
            self._set_temperature(value)

    def _set_tau(self, value: float | None) -> None:
        if value is not None and not 0 <= value <= RANGES[-1]:
            raise ValueError(f"it must be between 0 and {RANGES[-1]}")
        tau = None if value is None else round(value, 2) + 0.0
        if tau is None or tau != self.view.method.tau:
            self.session.adjust(replace(self.view.method, tau=tau))

    def _set_temperature(self, value: float | None) -> None:
        method = self.view.method
        if value is not None or not CALIBRATORS[method.calibrator].has_temperature:
            method = method.calibrated("temperature")
        method = replace(method, temperature=value)
        self.session.set_calibrator(self.view.evaluator.repertoire.check(method))

    def _temperature(self) -> float | None:
        method, fitted = self.view.method, self.session.settled_confidence
        if method.temperature or not CALIBRATORS[method.calibrator].has_temperature:
            return method.temperature or 1.0
        return fitted.temperature if fitted else None
