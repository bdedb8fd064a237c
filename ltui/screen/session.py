"""One open run: what is on screen, and what is shipped. Looking never changes the latter."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from textual.message_pump import MessagePump

from engine.analysis.evaluation import Evaluator
from engine.analysis.method import AS_TRAINED, Method, Scoring
from engine.analysis.pick import pick
from engine.analysis.shipping import Choice, describe
from engine.analysis.targets import Targets
from engine.analysis.tau import range_holding
from engine.api import Analysis
from engine.errors import InputError
from engine.reporting.records import Headline
from engine.runs.folder import Run
from ltui.screen.background import Background, Workers
from ltui.screen.figures import (
    Confidence,
    Figures,
    TauCurve,
    TauQuestion,
    View,
    compute_confidence,
    compute_figures,
    compute_promised,
    compute_tau_curve,
)
from ltui.screen.watcher import Reading, Watcher

SHIPPING_CALIBRATORS = ("prior", "temperature")


class Session:
    """The view, the moves between views, and the figures that every tab shares."""

    def __init__(self, run: Run, owner: MessagePump, changed: Callable[[], None]) -> None:
        self.run, self.workers = run, Workers(owner, changed)
        self.watcher = Watcher(run, self.workers, self._renew)
        self.view: View | None = None
        self.confidence: Confidence | None = None
        """The latest, which may be of an earlier view."""
        self.promised = Background(self.workers, compute_promised, interrupts=False)
        self.shipped = Background(self.workers, _compute_headline)
        self._figures = Background(self.workers, compute_figures, self._follow_up, interrupts=False)
        self._confidence: Background[View, Confidence] = Background(
            self.workers,
            lambda view: compute_confidence(view, self.confidence),
            self._set_confidence,
        )
        self._curve = Background(self.workers, compute_tau_curve)
        self._picking = Background(self.workers, self._compute_pick, self._show_pick)
        self._moved = self._at_pick = self._own_calibrator = False
        self._taus: dict[str, float | None] = {}

    # What is on screen

    @property
    def figures(self) -> Figures | None:
        """The latest, which may be of an earlier view."""
        return self._figures.latest

    @property
    def settled_confidence(self) -> Confidence | None:
        """The confidence of the view itself, once it is fitted."""
        confidence, view = self.confidence, self.view
        fresh = confidence and view and confidence.view == view.answering
        return confidence if confidence and fresh and not confidence.provisional else None

    @property
    def curve(self) -> TauCurve | None:
        """The latest of this classifier."""
        curve = self._curve.latest
        of_view = curve and self.view and curve.question.family == self.view.method.family
        return curve if of_view else None

    @property
    def tau_limit(self) -> int:
        tau = (self.view.method.tau or 0) if self.view else 0
        return range_holding(max(tau, self.curve.limit if self.curve else 0))

    def absence(self) -> str:
        return self.watcher.absence()

    # Looking

    def show(self, method: Method) -> None:
        """Show exactly this method. A τ of None becomes validation's best once that is known."""
        self._own_calibrator = method.calibrator != "prior" and str(method) != str(AS_TRAINED)
        self._move(method=method)

    def adjust(self, method: Method) -> None:
        """Show another classifier or τ, calibrated as it would ship unless the user said how."""
        assert self.view
        self._move(method=self._calibrated(method, self.view.targets))

    def switch(self, inference: str, classifier: str) -> None:
        """Go to another classifier, at the τ where it was left, or to another inference."""
        assert self.view
        now = self.view.method
        tau = now.tau if classifier == now.classifier else self._taus.get(classifier)
        self.adjust(Method(inference, classifier, now.calibrator, tau))

    def set_calibrator(self, method: Method) -> None:
        self._own_calibrator = True
        self._move(method=method)

    def set_targets(self, targets: Targets) -> None:
        assert self.view
        self._move(method=self._calibrated(self.view.method, targets), targets=targets)

    def show_pick(self) -> None:
        assert self.view
        self._picking.ask(self.view.evaluator, again=True)

    def show_split(self, split: str) -> None:
        assert self.view
        self._show(replace(self.view, split=split))

    def rescore(self, scoring: Scoring) -> None:
        """Change the goal or the mix. A view that was at the best τ, or the pick, follows it."""
        assert self.view
        at_pick, method = self._at_pick, self.view.method
        if self.curve and method.tau and method.tau == self.curve.best:
            method = replace(method, tau=None)
        self._move(evaluator=self.view.evaluator.rescored(scoring), method=method)
        if at_pick:
            self.show_pick()

    # Choosing

    def on_screen(self) -> Choice:
        assert self.view
        view, scoring = self.view, self.view.evaluator.scoring
        return Choice(view.method, scoring.goal, scoring.mix, view.targets, view.split)

    def shows_shipped(self) -> bool:
        """Whether the model on screen is known to be the one that `export` writes."""
        view, headline, analysis = self.view, self.shipped.current, self.watcher.analysis
        if (
            not (view and headline and analysis)
            or view.evaluator.scoring.mix != analysis.scoring.mix
        ):
            return False
        return describe(view.method, view.targets) == headline.description

    def unkept(self) -> Choice | None:
        """What the user moved to, if it is not shipped."""
        return self.on_screen() if self._moved and not self.shows_shipped() else None

    def keep(self) -> None:
        """Ship what is on screen. Raises InputError if it is refused, or cannot be saved."""
        assert self.view
        assert self.watcher.analysis
        looked_at = replace(self.watcher.analysis, evaluator=self.view.evaluator)
        self.watcher.analysis = looked_at.kept(self.on_screen())
        self._moved = False
        self._ask_shipped()
        self.workers.changed()

    def forget(self) -> None:
        """Ship the pick, and show the model as trained. Raises InputError in a read-only run."""
        assert self.watcher.analysis
        self.watcher.analysis = analysis = self.watcher.analysis.forget()
        self._picking.drop()
        self._moved = self._at_pick = self._own_calibrator = False
        self._ask_shipped()
        self.workers.changed()
        self._show(_opening(analysis.evaluator))

    def _renew(self, reading: Reading) -> None:
        assert reading.analysis
        evaluator, view = reading.analysis.evaluator, self.view
        if view is None and (shipment := reading.opening):
            method = shipment.method
            self._own_calibrator = method.calibrator not in SHIPPING_CALIBRATORS or bool(
                method.temperature
            )
            self._own_calibrator &= str(method) != str(AS_TRAINED)
            self._show(View(evaluator, method, evaluator.outputs.fit_split, shipment.targets))
        elif view is None:
            self._show(_opening(evaluator))
        elif view.outputs is not evaluator.outputs:
            evaluator = evaluator.rescored(view.evaluator.scoring)
            # While a cross-validated run trains, it shows a split that its results lack.
            split = view.split if view.split in evaluator.outputs.splits else None
            try:
                evaluator.repertoire.check(view.method)
                self._show(
                    replace(view, evaluator=evaluator, split=split or evaluator.outputs.fit_split)
                )
            except InputError:
                self._show(_opening(evaluator))
        else:
            self._ask_shipped()

    def _calibrated(self, method: Method, targets: Targets) -> Method:
        assert self.view
        if self._own_calibrator or not self.view.outputs.has_score_vectors:
            return method
        return method.calibrated("none" if method.uncorrected and not targets else "prior")

    def _move(
        self, method: Method, evaluator: Evaluator | None = None, targets: Targets | None = None
    ) -> None:
        assert self.view
        view = self.view
        self._picking.drop()
        self._taus[view.method.classifier] = view.method.tau
        self._moved, self._at_pick = True, False
        targets = view.targets if targets is None else targets
        self._show(View(evaluator or view.evaluator, method, view.split, targets))

    def _show(self, view: View) -> None:
        before, self.view = self.view, view
        if before and before.answering == view.answering:
            self.workers.changed()
            return
        if self._figures.busy or not view.quick:
            self.workers.changed()
        self._confidence.drop()
        self._figures.ask(view.answering, again=True)

    def _follow_up(self, figures: Figures) -> None:
        """Start the slower figures, once the fastest are those of the view."""
        assert self.view
        self.watcher.read_log()
        self.confidence = figures.confidence or self.confidence
        if figures is not self._figures.current:
            return
        view = self.view = replace(self.view, method=figures.view.method)
        if not figures.confidence:
            self._confidence.ask(figures.view, again=True)
        if view.has_tau:
            self._ask_curve(view)
        self._ask_shipped()

    def _ask_curve(self, view: View) -> None:
        limit, asked = range_holding(view.method.tau or 0), self._curve.asked
        question = TauQuestion(view.evaluator, view.method.family, view.split, limit)
        if not asked or replace(asked, limit=limit) != question or asked.limit < limit:
            self._curve.ask(question)

    def _ask_shipped(self) -> None:
        analysis = self.watcher.analysis
        if analysis and analysis.final:
            self.shipped.ask(analysis)

    def _set_confidence(self, confidence: Confidence) -> None:
        if self.view and confidence.view == self.view.answering:
            self.confidence = confidence

    def _compute_pick(self, evaluator: Evaluator) -> Iterator[Method]:
        analysis = self.watcher.analysis
        yield analysis.pick if analysis and analysis.evaluator is evaluator else pick(evaluator)

    def _show_pick(self, method: Method) -> None:
        if self._picking.current is method:
            self._own_calibrator = False
            self._move(method=method)
            self._at_pick = True


def _opening(evaluator: Evaluator) -> View:
    """The model as trained, on the first slider that the run has."""
    sliding = evaluator.repertoire.sliding
    method = replace(sliding[0], tau=0.0) if sliding else AS_TRAINED
    return View(evaluator, method, evaluator.outputs.fit_split)


def _compute_headline(analysis: Analysis) -> Iterator[Headline]:
    yield analysis.headline()
