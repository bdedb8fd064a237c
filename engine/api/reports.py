"""An analysis's report and headline, put together from rows that the run's cache may have."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from hashlib import sha256
from typing import Protocol

import msgspec

from ..analysis.method import AS_TRAINED, Method
from ..analysis.shipping import Choice, Shipment
from ..analysis.slices import Slice
from ..analysis.targets import class_targets
from ..errors import InputError
from ..reporting.model_card import without_paths
from ..reporting.notes import near_copies_note, scoring_notes
from ..reporting.records import ChoiceRecord, Headline, Report, Row, ShippedRow
from ..reporting.results import Results
from ..reporting.summary import FINAL, slice_sentence, summarise
from ..runs.cache import RunCache
from ..runs.records import DataCard, Manifest
from ..types import Ints, Progress


class Subject(Protocol):
    """What is read of an `Analysis`."""

    @property
    def name(self) -> str: ...
    @property
    def manifest(self) -> Manifest: ...
    @property
    def card(self) -> DataCard: ...
    @property
    def final(self) -> bool: ...
    @property
    def choice(self) -> Choice | None: ...
    @property
    def cache(self) -> RunCache | None: ...
    @property
    def pick(self) -> Method: ...
    @property
    def shipment(self) -> Shipment: ...
    def slices(self, column: str, split: str, answers: Ints) -> list[Slice]: ...


def kept_headline(
    cache: RunCache, choice: Choice | None, compute: Callable[[], Headline]
) -> Headline:
    """The headline of a run under its saved choice."""
    return cache.recall("headline", choice, Headline, compute)


class Reports:
    """Of one split."""

    def __init__(self, subject: Subject, results: Results) -> None:
        self._subject, self._results = subject, results
        self._evaluator, self._outputs = results.evaluator, results.outputs
        scope = repr((results.split, results.evaluator.scoring))
        self._file = f"rows-{sha256(scope.encode()).hexdigest()[:16]}"
        self._changed = False

    def headline(self) -> Headline:
        shipment, results = self._subject.shipment, self._results
        shipped = results.shipped(self._plain(shipment), shipment)
        as_trained = self._known.get(repr(AS_TRAINED)) or results.row(AS_TRAINED)
        return Headline.of(as_trained, shipped, results.split, self._evaluator.scoring.goal)

    def main_rows(self) -> tuple[Row, ShippedRow]:
        shipment, results = self._subject.shipment, self._results
        if not self._evaluator.repertoire.supports(shipment.method, results.split):
            raise InputError(f"the shipped model has no scores on {results.split}")
        as_trained = self._marked(self._ranked(AS_TRAINED), AS_TRAINED)
        row = self._marked(self._ranked(shipment.method), shipment.method)
        if class_targets(shipment.targets):
            revised = results.detailed(self._plain(shipment), shipment.method, shipment.targets)
            row = replace(
                revised,
                average_precision=row.average_precision,
                mean_average_precision=row.mean_average_precision,
            )
        self._keep()
        return as_trained, results.shipped(row, shipment)

    def report(self, tau: float | None, by: str | None, progress: Progress) -> Report:
        """Score every method. The rows of the shipped classifier take its τ, unless `tau` does."""
        subject, outputs, split = self._subject, self._outputs, self._results.split
        methods, shipment = self._methods(tau), subject.shipment
        sliced = []
        if by is not None:
            answers = self._results.outcome(shipment.method, shipment.targets).predictions.answers
            sliced = subject.slices(by, split, answers)
        for done, method in enumerate(methods):
            progress("Scoring methods", done, len(methods))
            self._detailed(method)
        as_trained, shipped = self.main_rows()
        rows = [self._marked(self._detailed(method), method) for method in methods]
        goal, counts = self._evaluator.scoring.goal, outputs.train_counts
        summary = summarise(as_trained, shipped, goal, subject.final)
        if subject.manifest.config.get("final"):
            summary.append(FINAL)
        if by is not None:
            summary.append(slice_sentence(by, sliced))
        return Report(
            run=subject.name,
            status=subject.manifest.status,
            goal=goal,
            summary=summary,
            split=split,
            n=len(outputs.labels(split)),
            fitted_on=outputs.fit_split,
            classes=outputs.classes,
            train_counts=None if counts is None else counts.tolist(),
            groups=outputs.tier_names if outputs.tiers else None,
            support=self._results.samples.support.tolist(),
            folds=len(outputs.by_fold) if outputs.is_cross_validated(split) else None,
            group_by=subject.card.group_by,
            untested=[outputs.classes[index] for index in subject.card.untested],
            by=by,
            slices=sliced,
            scoring=self._evaluator.scoring,
            as_trained=as_trained,
            shipped=shipped,
            rows=rows,
            notes=self._notes(rows, as_trained),
            choice=self._choice(shipped),
            config=without_paths(subject.manifest.config),
            preprocessing=subject.card.preprocessing,
            published=subject.manifest.published,
        )

    def _methods(self, tau: float | None) -> list[Method]:
        shipped, methods = self._subject.shipment.method, []
        if tau is not None:
            self._evaluator.repertoire.check(Method(classifier="tau-norm", tau=tau))
        for method in self._results.methods():
            if tau is not None and method.classifier == "tau-norm":
                method = replace(method, tau=tau)
            elif method.family == shipped.family:
                method = shipped if method.calibrator == shipped.calibrator else method
                method = replace(method, tau=shipped.tau)
            methods.append(method)
        return methods

    def _marked(self, row: Row, method: Method) -> Row:
        shipment, pick = self._subject.shipment, self._subject.pick
        picked = method == pick
        if not picked and replace(method, tau=pick.tau) == pick:
            picked = method.tau == self._evaluator.fitter.tau(pick)
        chosen = shipment.origin != "pick" and method == shipment.method
        return replace(row, picked=picked, chosen=chosen)

    def _plain(self, shipment: Shipment) -> Row:
        """The shipped row, with no need for its details."""
        known = None if class_targets(shipment.targets) else self._known.get(repr(shipment.method))
        return known or self._results.row(shipment.method, shipment.targets)

    def _detailed(self, method: Method) -> Row:
        if repr(method) not in self._known:
            self._known[repr(method)] = self._results.detailed(self._results.row(method), method)
            self._changed = True
        return self._known[repr(method)]

    def _ranked(self, method: Method) -> Row:
        row = self._detailed(method)
        if row.average_precision is None and self._outputs.has_score_vectors:
            row = self._known[repr(method)] = self._results.ranked(row, method)
            self._changed = True
        return row

    @cached_property
    def _known(self) -> dict[str, Row]:
        """The rows computed so far, by their method's `repr`."""
        cache = self._subject.cache
        content = cache.read(self._file) if cache else None
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(content or b"", type=dict[str, Row])
        return {}

    def _keep(self) -> None:
        """Rows at a τ that was set by hand are seldom wanted twice, unless they are shipped."""
        if self._changed and (cache := self._subject.cache):
            wanted = {*map(repr, [*self._results.methods(), *self._methods(None)])}
            rows = {key: row for key, row in self._known.items() if key in wanted}
            with suppress(UnicodeError):
                cache.write(self._file, msgspec.json.encode(rows))

    def _choice(self, shipped: ShippedRow) -> ChoiceRecord | None:
        choice, method = self._subject.choice, self._subject.shipment.method
        if choice is None:
            return None
        on_confidence = (p for p in shipped.promises if p.target.kind in ("accuracy", "review"))
        return ChoiceRecord(
            **vars(replace(method, tau=shipped.params.get("tau"))),
            split=choice.split,
            targets=choice.targets,
            threshold=next((promise.threshold for promise in on_confidence), None),
        )

    def _notes(self, rows: list[Row], as_trained: Row) -> list[str]:
        subject, split = self._subject, self._results.split
        notes = [*subject.card.notes, *scoring_notes(self._evaluator, split, rows, as_trained)]
        if subject.manifest.status != "finished":
            notes.insert(0, f"This run is {subject.manifest.status}: these are the results so far")
        if without := near_copies_note(self._evaluator, split, subject.shipment.method):
            notes.append(without)
        for name, figures in (subject.manifest.published or {}).items():
            notes.append(
                f"The paper gives this model {figures.accuracy:.1%} accuracy and"
                f" {figures.ece:.1%} ECE on {name}"
            )
        if subject.choice and subject.choice.split == split:
            notes.append("Your choice was made on the data that it is scored on")
        return notes
