"""The one door to a run."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from ..analysis import keys
from ..analysis.decision import Decided
from ..analysis.evaluation import Evaluator
from ..analysis.method import Method, Scoring
from ..analysis.outputs import Outputs
from ..analysis.pick import pick
from ..analysis.predictor import Predictor
from ..analysis.promises import Promises
from ..analysis.shipping import Amendment, Choice, Origin, Shipment, ship
from ..analysis.slices import Slice, slices
from ..errors import InputError, lookup
from ..reporting import formats
from ..reporting.model_card import ModelCard
from ..reporting.records import Headline, Report, Row, ShippedRow
from ..reporting.results import Results
from ..runs.cache import RunCache
from ..runs.folder import DamagedRunError, Run, has_model
from ..runs.imported import card_of, manifest_of, save_imported
from ..runs.records import DataCard, Manifest
from ..types import Array, Floats, Ints, Progress, silent
from .changes import Changes, Purpose, amendment_of, mix_text
from .reports import Reports, kept_headline


def run_scoring(manifest: Manifest) -> Scoring:
    """The goal and the mix that a run was made with."""
    config = manifest.config
    return Scoring(config.get("goal", Scoring.goal), config.get("mix", Scoring.mix))


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A model's outputs, every correction of them, and the one that is shipped.

    `ltui.analyse` and `ltui.open` make one. It never changes: `choose` returns another.
    The `changes` that several methods take are the keys of `Changes`: `goal`, `mix`,
    `target_recall`, `target_precision`, `target_accuracy`, `review`, `coverage`, `inference`,
    `classifier`, `calibrator`, `tau` and `temperature`.
    """

    evaluator: Evaluator
    manifest: Manifest
    card: DataCard
    run: Run | None = None
    choice: Choice | None = None
    origin: Origin = "choice"
    """Whether `choice` is the saved one, or comes from the options of one call."""
    damage: str | None = None
    """Why the saved choice cannot be read."""

    @classmethod
    def of_outputs(
        cls, outputs: Outputs, scoring: Scoring, notes: Sequence[str] = ()
    ) -> "Analysis":
        """Analyse arrays in memory."""
        return cls(
            Evaluator(outputs, scoring), manifest_of("arrays", scoring), card_of(outputs, notes)
        )

    @classmethod
    def of_run(cls, run: Run, *, use_choice: bool = True) -> "Analysis":
        """Analyse a run as it stands now. Raises InputError if it has no results yet."""
        state, outputs = run.snapshot()
        if not outputs.splits:
            cause = f": {state.error}" if state.error else ""
            raise InputError(f"run '{run.name}' has no results; it is {state.status}{cause}")
        analysis = cls(Evaluator(outputs, run_scoring(state)), state, run.data(), run)
        return analysis.with_saved_choice() if use_choice else analysis

    def __repr__(self) -> str:
        return f"<Analysis of {self.name}: {len(self.outputs.classes):,} classes>"

    # The public calls

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of the answers' numbers."""
        return self.outputs.classes

    def report(
        self,
        split: str | None = None,
        *,
        tau: float | None = None,
        by: str | None = None,
        **purpose: Unpack[Purpose],
    ) -> dict[str, Any]:
        """Return what `ltui report --json` prints, as a dictionary. `results` is its typed form.

        Args:
            split: The split to score; test by default.
            tau: A τ for the rows of `tau-norm`, in place of the best one.
            by: A column of the data's list, to get figures for each of its values.
            **purpose: A goal, a mix or targets, in place of the run's.
        """
        report: dict[str, Any] = json.loads(
            self.for_report(**purpose).render("json", split, tau=tau, by=by)
        )
        return report

    def render(
        self,
        format: str = "md",
        split: str | None = None,
        *,
        tau: float | None = None,
        by: str | None = None,
    ) -> str:
        """Return the report as the text of a file.

        Args:
            format: 'md', 'csv', 'json' or 'html'.
            split: The split to score; test by default.
            tau: A τ for the rows of `tau-norm`, in place of the best one.
            by: A column of the data's list, to get figures for each of its values.
        """
        return formats.render(self.results(split, tau=tau, by=by), format)

    def results(
        self,
        split: str | None = None,
        *,
        tau: float | None = None,
        by: str | None = None,
        progress: Progress = silent,
    ) -> Report:
        """Return the report as a typed record, with `as_trained`, `shipped` and all `rows`.

        Args:
            split: The split to score; test by default.
            tau: A τ for the rows of `tau-norm`, in place of the best one.
            by: A column of the data's list, to get figures for each of its values.
            progress: Called with (task, done, total) while methods are scored.
        """
        return self._reports(split).report(tau, by, progress)

    def predict(self, inputs: ArrayLike, **changes: Unpack[Changes]) -> Floats:
        """Return each class's calibrated probability, as (samples, classes).

        The largest need not be the answer, which `decide` gives.

        Args:
            inputs: Features if the outputs had them, and else scores of the same kind: (samples,
                width), or (members, samples, width) for an ensemble or MC dropout.
            **changes: Options in place of what is shipped.
        """
        return self.predictor(**changes).probabilities(inputs)

    def decide(self, inputs: ArrayLike, **changes: Unpack[Changes]) -> Decided:
        """Return each sample's `answer`, its `confidence`, `accepted`, and any prediction `sets`.

        Args:
            inputs: As for `predict`.
            **changes: Options in place of what is shipped, such as `target_recall={"bear": 0.9}`.

        Raises:
            InputError: If validation has too few samples to promise a target.
        """
        return self.predictor(**changes).decide(inputs)

    def predictor(self, **changes: Unpack[Changes]) -> Predictor:
        """Return the shipped method, fitted, as a value that needs only NumPy.

        Args:
            **changes: Options in place of what is shipped.
        """
        amended = self.amended(**changes)
        predictor = amended.fitted
        if warning := amended.shipment.warning:
            warnings.warn(warning, stacklevel=2)
        return predictor

    def export(
        self,
        path: str | PathLike[str],
        *,
        overwrite: bool = False,
        model: str | None = None,
        **changes: Unpack[Changes],
    ) -> list[Path]:
        """Write what `ltui export` writes, and return the files.

        Args:
            path: NAME.pt2, NAME.safetensors or a folder.
            overwrite: Whether files that exist may be replaced.
            model: The run's own package.module:factory, to let a run from elsewhere import it.
            **changes: Options in place of what is shipped.
        """
        amended = self.amended(**changes)
        predictor = amended.predictor()
        from ..export.files import write_export

        return write_export(amended.model_card(), predictor, self.run, Path(path), overwrite, model)

    def choose(self, **changes: Unpack[Changes]) -> "Analysis":
        """Return the analysis that ships with these changes. A saved run keeps them too.

        Args:
            **changes: Options in place of what is shipped. With none, that is kept as it is.
        """
        amended = self.amended(**changes)
        choice = amended.choice or Choice(None, self.scoring.goal, self.scoring.mix)
        return amended.kept(replace(choice, outdated=None))

    def forget(self) -> "Analysis":
        """Return the analysis that ships the pick. A saved run drops its choice too."""
        return self.kept(None)

    def save(self, name: str) -> Path:
        """Make a run of arrays in memory, for `ltui open NAME`, and return its folder.

        Args:
            name: A name that no run has yet.
        """
        if self.run:
            raise InputError(f"this analysis is already the run '{self.name}'")
        with save_imported(name, self.outputs, self.manifest, self.card) as writer:
            writer.run.save_choice(self.choice)
            writer.finish()
        return writer.run.path

    # What the screen and the commands also ask

    @property
    def name(self) -> str:
        return self.run.name if self.run else "arrays"

    @property
    def outputs(self) -> Outputs:
        return self.evaluator.outputs

    @property
    def scoring(self) -> Scoring:
        return self.evaluator.scoring

    @property
    def final(self) -> bool:
        """Whether the outputs are a finished model's, and not those of an epoch."""
        return has_model(self.manifest)

    @cached_property
    def cache(self) -> RunCache | None:
        return RunCache(self.run, self.manifest) if self.run and self.final else None

    @cached_property
    def pick(self) -> Method:
        """What validation supports for the goal."""
        if self.cache is None:
            return pick(self.evaluator)
        question = self.scoring.goal, self.scoring.mix, self.evaluator.repertoire.families
        return self.cache.recall("pick", question, Method, lambda: pick(self.evaluator))

    @cached_property
    def shipment(self) -> Shipment:
        """What `export` and `predict` use. A saved choice that is unusable shows as an obstacle."""
        obstacle = self.damage
        try:
            if not obstacle:
                return ship(self.evaluator, self.choice, self.origin, lambda: self.pick)
        except DamagedRunError:
            raise
        except InputError as error:
            if self.origin == "options":
                raise
            obstacle = str(error)
        return replace(ship(self.evaluator, None, "pick", lambda: self.pick), obstacle=obstacle)

    @cached_property
    def fitted(self) -> Predictor:
        """The shipped method as a value. Raises InputError if no model may leave."""
        if not self.final:
            raise InputError(
                f"run '{self.name}' has no finished model; it is {self.manifest.status}"
            )
        if not self.outputs.has_score_vectors:
            raise InputError("this run has only answers; a model needs the scores of every class")
        shipment = self.shipment
        if shipment.obstacle:
            raise InputError(
                f"the saved choice must be kept again, since {shipment.obstacle}. `ltui choose"
                f" {self.name}` keeps it as `ltui report` now shows it, and --forget drops it"
            )
        decision = Promises(self.evaluator, shipment.method).decision(shipment.targets)
        fitted = self.evaluator.fitter.fit(shipment.method)
        return Predictor.of(self.outputs, shipment.method, fitted, decision)

    def main_rows(self) -> tuple[Row, ShippedRow]:
        """The rows of the model as trained and of the shipped one, on test."""
        return self._reports(None).main_rows()

    def ranked(self, row: Row) -> Row:
        """A row of test, with its average precision."""
        return Results(self.evaluator).ranked(row, row.method)

    def answers(self) -> Ints:
        """The shipped model's answers on test."""
        outcome = Results(self.evaluator).outcome(self.shipment.method, self.shipment.targets)
        return outcome.predictions.answers

    def column(self, name: str, split: str) -> Array:
        """Each sample's value in a further column of the user's list."""
        index = lookup("column", name, {name: n for n, name in enumerate(self.card.columns)})
        return self.outputs.arrays[keys.column(split, index)]

    def slices(self, column: str, split: str, answers: Ints) -> list[Slice]:
        """The figures of some answers for each value of a column, worst first."""
        return slices(column, self.column(column, split), answers, self.evaluator.samples(split))

    def headline(self) -> Headline:
        """What lists and the header say of the run."""
        if self.cache is None or self.origin == "options" or self.damage:
            return self._reports(None).headline()
        return kept_headline(self.cache, self.choice, self._reports(None).headline)

    def model_card(self) -> ModelCard:
        """What an exported file says of itself."""
        return ModelCard.of(
            self.name, self.manifest, self.card, self.shipment, self.fitted, self.headline()
        )

    def amended(self, **changes: Unpack[Changes]) -> "Analysis":
        """The analysis under one call's options; nothing is saved."""
        amendment, mix = amendment_of(changes), changes.get("mix")
        goal = changes.get("goal") or self.scoring.goal
        scoring = replace(
            self.scoring, goal=goal, mix=self.scoring.mix if mix is None else mix_text(mix)
        )
        if scoring == self.scoring and amendment == Amendment():
            return self
        rescored = self.rescored(scoring)
        choice = replace(self.choice or Choice(None, goal), goal=goal, mix=scoring.mix)
        if goal != self.scoring.goal:
            choice = replace(choice, method=None, outdated=None)
        choice = amendment.applied(choice, rescored.evaluator, lambda: rescored.pick)
        damage = None if amendment.classifier else self.damage
        return replace(rescored, choice=choice, origin="options", damage=damage)

    def for_report(self, **purpose: Unpack[Purpose]) -> "Analysis":
        """As `amended`; a target accuracy is then also that of every row's own threshold."""
        amended = self.amended(**purpose)
        target = purpose.get("target_accuracy") or amended.scoring.target_accuracy
        return amended.rescored(replace(amended.scoring, target_accuracy=target))

    def rescored(self, scoring: Scoring) -> "Analysis":
        """The same choice, fitted and measured another way."""
        if scoring == self.scoring:
            return self
        return replace(self, evaluator=self.evaluator.rescored(scoring))

    def choosing(self, choice: Choice | None) -> "Analysis":
        """The analysis that would ship a choice; nothing is saved."""
        made = run_scoring(self.manifest)
        goal, mix = (choice.goal, choice.mix) if choice else (made.goal, made.mix)
        rescored = self.rescored(replace(self.scoring, goal=goal, mix=mix))
        return replace(rescored, choice=choice, origin="options", damage=None)

    def kept(self, choice: Choice | None) -> "Analysis":
        """Check a choice and save it with the run; None drops the saved one."""
        chosen = self.choosing(choice)
        if choice and choice.targets and self.final:
            Promises(chosen.evaluator, chosen.shipment.method).check(choice.targets)
        if self.run:
            self.run.save_choice(choice)
        return replace(chosen, origin="choice")

    def with_saved_choice(self) -> "Analysis":
        """The analysis that ships what the run's folder says now."""
        assert self.run
        try:
            return replace(self.choosing(self.run.choice()), origin="choice")
        except InputError as error:
            return replace(self.choosing(None), origin="choice", damage=str(error))

    def _reports(self, split: str | None) -> Reports:
        return Reports(self, Results(self.evaluator, split))
