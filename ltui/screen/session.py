"""One open run: what the user has set, and the figures that follow from it.

Figures come in three speeds, each from its own lane: accuracy at once, confidence after one
pass over the scores, and the curve against τ after a few.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from textual.message_pump import MessagePump

from engine.analysis.accuracy import Accuracy
from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.evaluation import Evaluator, Method, Scoring
from engine.analysis.tau import RANGES
from engine.errors import InputError
from engine.reporting.saved import usable_choice
from engine.runs import catalog
from engine.runs.events import History
from engine.runs.folder import ACTIVE, Choice, Run
from engine.types import Json
from ltui.screen.figures import Confidence, Curve, Figures, View
from ltui.screen.lanes import Delivery, Lane
from ltui.status import activity


class Session:
    def __init__(self, run: Run, owner: MessagePump, changed: Callable[[], None]) -> None:
        self.run, self._owner, self.changed = run, owner, changed
        self.state: Json = catalog.entry(run).state
        self.history = History(run.events_path)
        self.loaded = False
        self.problem: str | None = None
        self.view: View | None = None
        self.figures: Figures | None = None
        self.confidence: Confidence | None = None
        self.curve: Curve | None = None
        self.threshold: float | None = None
        self.unsaved: Choice | None = None
        self.lanes: list[Lane] = []
        self._loading, self._logging, self._accuracy = (
            self.new_lane(interrupts=False) for _ in range(3)
        )
        self._confidence, self._curve, self._picking = (self.new_lane() for _ in range(3))
        self._revision: tuple[int, int] | None = None
        self._chosen = False
        self._curve_reach = 0
        """How far the curve that was last asked for goes."""
        self._taus: dict[str, float | None] = {}
        self._baseline = lru_cache(2)(lambda evaluator, split: evaluator.accuracy(Method(), split))

    def new_lane(self, *, interrupts: bool = True) -> Lane:
        self.lanes.append(Lane(self._owner, self._refused, interrupts=interrupts))
        return self.lanes[-1]

    def _refused(self, reason: str) -> None:
        self.problem = reason
        self.changed()

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()

    @property
    def live(self) -> bool:
        return self.state["status"] in ACTIVE

    @property
    def tau_limit(self) -> int:
        tau = (self.view.method.tau or 0) if self.view else 0
        return _range_holding(tau, self.curve.limit if self.curve else 0)

    def absence(self) -> str:
        """Why there are no figures."""
        if problem := self.problem or self.state.get("error"):
            return f"This run is {self.state['status']}: {problem}"
        if self.view or not self.loaded:
            return "…"
        if self.live:
            return "\n".join([activity(self.history, bar=True) or "Starting…", *self.history.notes])
        return (
            f"This run was {self.state['status']} before any result. `ltui resume` goes on with it."
        )

    def poll(self) -> None:
        """Look at the run folder again."""
        self._loading.submit(self._read)

    def _read(self) -> Iterator[Delivery]:
        state = catalog.entry(self.run).state
        evaluator = None
        choice = None
        if state["created"] and (revision := self.run.revision()) != self._revision:
            self._revision, outputs = revision, self.run.outputs()
            if outputs.splits:
                evaluator = Evaluator(outputs)
                choice = usable_choice(self.run, evaluator)
        yield partial(self._receive, state, evaluator, choice)

    def _receive(self, state: Json, evaluator: Evaluator | None, choice: Choice | None) -> None:
        self.state, self.loaded = state, True
        if self.history.size:
            self.history.update()
        elif self.figures or not evaluator:
            self._logging.submit(self._read_log)
        if evaluator and self.view:
            evaluator = Evaluator(evaluator.outputs, self.view.evaluator.scoring)
            self.threshold = None
            try:
                self._show(View(evaluator, evaluator.check(self.view.method), self.view.split))
            except InputError:
                self._show(self._opening(evaluator, None))
        elif evaluator:
            self.threshold = choice.threshold if choice else None
            self._chosen = bool(choice)
            self._show(self._opening(evaluator, choice))
        self.changed()

    def _read_log(self) -> Iterator[Delivery]:
        """A long log is read here, after the first figures; later lines, on the screen's thread."""
        yield partial(self._receive_log, self.run.history())

    def _receive_log(self, history: History) -> None:
        self.history = history.update()
        self.changed()

    def _opening(self, evaluator: Evaluator, choice: Choice | None) -> View:
        split = evaluator.outputs.fit_split
        if choice:
            return View(Evaluator(evaluator.outputs, Scoring(mix=choice.mix)), choice.method, split)
        sliding = [
            family for family in evaluator.families if CLASSIFIERS[family.classifier].has_tau
        ]
        return View(evaluator, replace(sliding[0], tau=0.0) if sliding else Method(), split)

    def choose(self, method: Method) -> None:
        """A τ of None becomes validation's best as soon as that is known."""
        assert self.view
        self._picking.cancel()
        self._taus[self.view.method.classifier] = self.view.method.tau
        if method != self.view.method:
            self.threshold = None
        self._show(replace(self.view, method=method))
        self._chosen = True
        self._note_choice()

    def choose_pick(self) -> None:
        assert self.view
        evaluator = self.view.evaluator

        def pick() -> Iterator[Delivery]:
            yield partial(self.choose, evaluator.pick)

        self._picking.submit(pick)

    def switch(self, **changes: str) -> None:
        """To another inference or classifier, at the τ where that classifier was left."""
        assert self.view
        method = replace(self.view.method, **changes, temperature=None)  # type: ignore[arg-type]
        if method.classifier != self.view.method.classifier:
            method = replace(method, tau=self._taus.get(method.classifier))
        self.choose(method)

    def show_split(self, split: str) -> None:
        assert self.view
        self._show(replace(self.view, split=split))

    def set_mix(self, mix: str) -> None:
        assert self.view
        self.threshold = None
        self._show(replace(self.view, evaluator=Evaluator(self.view.outputs, Scoring(mix=mix))))
        self._note_choice()

    def set_threshold(self, threshold: float | None) -> None:
        self.threshold = threshold
        self._chosen |= threshold is not None
        self._note_choice()
        self.changed()

    def forget_choice(self) -> None:
        """Raises OSError in a read-only run."""
        assert self.view
        self.unsaved = self.threshold = None
        self._chosen = False
        self._picking.cancel()
        self._show(self._opening(Evaluator(self.view.outputs), None))
        self.run.save_choice(None)

    def save(self) -> None:
        """Raises OSError in a read-only run."""
        choice, self.unsaved = self.unsaved, None
        if choice:
            self.run.save_choice(choice)

    def _note_choice(self) -> None:
        """The view that a run opens with is nobody's choice, however it is looked at."""
        assert self.view
        if self._chosen:
            # A threshold belongs to the model that it was set on, and a snapshot's is passing.
            threshold = None if self._revision and self._revision[1] else self.threshold
            self.unsaved = Choice(
                self.view.method, self.view.split, threshold, self.view.evaluator.scoring.mix
            )

    def _show(self, view: View) -> None:
        before, self.view = self.view, view
        if not before or _curve_key(before) != _curve_key(view):
            if before and before.method.family != view.method.family:
                self.curve = None
            self._curve_reach = 0
            self._curve.cancel()
        if self._accuracy.busy or not view.quick:
            self.changed()
        self._confidence.cancel()
        self._accuracy.submit(partial(self._compute_accuracy, view))

    def _compute_accuracy(self, asked: View) -> Iterator[Delivery]:
        view, evaluator = asked, asked.evaluator
        if view.has_tau and view.method.tau is None:
            view = replace(
                view, method=replace(view.method, tau=evaluator.best_tau(view.method.family)[0])
            )
        confidence = Confidence.of(view, view.method) if view.quick else None
        predicted = (
            confidence.predictions.predicted
            if confidence
            else evaluator.predicted(view.method, view.split)
        )
        accuracy = Accuracy.of(
            predicted, view.outputs.labels(view.split), len(view.outputs.classes)
        )
        figures = Figures(view, predicted, accuracy, self._baseline(evaluator, view.split))
        yield partial(self._receive_accuracy, asked, figures, confidence)

    def _receive_accuracy(
        self, asked: View, figures: Figures, confidence: Confidence | None
    ) -> None:
        if not (self.figures or self.history.size):
            self._logging.submit(self._read_log)
        self.figures = figures
        self.confidence = confidence or self.confidence
        if asked == self.view:
            view = self.view = figures.view
            if self.unsaved:
                self.unsaved = replace(self.unsaved, method=view.method)
            if not confidence:
                self._confidence.submit(partial(self._compute_confidence, view, self.confidence))
            if view.has_tau and self.tau_limit > self._curve_reach:
                self._curve_reach = self.tau_limit
                self._curve.submit(partial(self._compute_curve, view))
        self.changed()

    def _compute_confidence(self, view: View, last: Confidence | None) -> Iterator[Delivery]:
        method = view.method
        refits = method.calibrator == "temperature" and method.temperature is None
        if (
            refits
            and last
            and last.view.method.family == method.family
            and last.view.method.calibrator == "temperature"
        ):
            early = Confidence.of(view, replace(method, temperature=last.temperature))
            yield partial(self._receive_confidence, replace(early, provisional=True))
        yield partial(self._receive_confidence, Confidence.of(view, method))

    def _receive_confidence(self, confidence: Confidence) -> None:
        if confidence.view == self.view:
            self.confidence = confidence
            self.changed()

    def _compute_curve(self, view: View) -> Iterator[Delivery]:
        family = view.method.family
        best, limit = view.evaluator.best_tau(family)
        limit = _range_holding(limit, view.method.tau or 0)
        yield partial(
            self._receive_curve,
            Curve(view, view.evaluator.tau_curve(family, view.split, limit, None), best, limit),
        )

    def _receive_curve(self, curve: Curve) -> None:
        if self.view and _curve_key(curve.view) == _curve_key(self.view):
            self.curve = curve
            self._curve_reach = max(self._curve_reach, curve.limit)
            self.changed()


def _range_holding(*taus: float) -> int:
    return next(limit for limit in RANGES if limit >= max(taus))


def _curve_key(view: View) -> tuple[object, ...]:
    return view.evaluator, view.method.family, view.split
