"""`ltui eval --model run:NAME`: an earlier run's shipped model, scored on new images.

The new run takes over the earlier one's heads, weights and choice, and the splits that these rest
on. Every fit is deterministic and so comes out as it did there. The new images are only scored.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..analysis import keys
from ..analysis.classifiers import CLASSIFIERS
from ..analysis.keys import MODEL
from ..analysis.outputs import Outputs, Role
from ..analysis.texts import encode_texts
from ..api.analysis import Analysis
from ..config.evaluations import NEW_DATA_OPTIONS, earlier_run
from ..config.options import Config
from ..config.request import OPTIONS, to_config
from ..export.backbones import restored_model
from ..files import copy_file
from ..models.pins import copy_pin
from ..runs.events import Accepted
from ..runs.folder import Run, has_model
from ..types import Array, Floats, Options
from .features import Extraction
from .job import Job
from .new_images import CHOSEN_ON, column_of, prepare_new_images
from .reporter import Reporter


def score_new_data(reporter: Reporter) -> None:
    """Take a run whose model is `run:FOLDER` from its request to its arrays."""
    writer = reporter.writer
    if has_model(writer.manifest):
        writer.events.write(Accepted())
        return
    run = Run(Path(str(earlier_run(writer.manifest.request or {}))))
    earlier = Analysis.of_run(run)
    # Refuses a run that ships nothing.
    earlier.fitted  # noqa: B018
    job = prepare_new_images(
        reporter, earlier, _config(earlier.manifest.config, writer.manifest.config)
    )
    card, outputs = writer.run.data(), earlier.outputs
    role: Role = "chooses" if outputs.role(outputs.fit_split) == "chooses" else "scored-earlier"
    writer.describe_data(replace(card, roles=card.roles | {CHOSEN_ON: role}))
    arrays = _taken_over(earlier, card.columns)
    for member, features in _features(job, run, outputs, reporter):
        arrays |= _scores(outputs, member, features)
        if run.weights_path(member).exists():
            copy_file(run.weights_path(member), writer.run.weights_path(member))
    copy_pin(run, writer.run)
    choice = earlier.choice
    if choice and choice.split:
        on_same = choice.split == outputs.fit_split
        choice = replace(choice, split=CHOSEN_ON if on_same else None)
    writer.run.save_choice(choice)
    writer.publish(arrays)


def _config(earlier: Options, own: Options) -> Config:
    """The earlier run's options for the model and its purpose; this one's for the rest."""
    defaults = {name: OPTIONS[name].default for name in (*NEW_DATA_OPTIONS, "benchmark")}
    given = {name: own[name] for name in NEW_DATA_OPTIONS if name in own}
    # As `predict` and an exported model compute.
    return to_config(earlier | defaults | {"precision": "fp32"} | given)


def _taken_over(earlier: Analysis, columns: list[str]) -> dict[str, Array]:
    """The earlier run's heads, and its splits that train and choose, with the new `columns`."""
    outputs = earlier.outputs
    renamed = {outputs.train_split: "train", outputs.fit_split: CHOSEN_ON}
    arrays: dict[str, Array] = {}
    for key in outputs.arrays:
        split = keys.split_of(key)
        if split is None:
            arrays[key] = outputs.arrays[key]
        elif split in renamed and not keys.is_column(key):
            arrays[keys.moved(key, renamed[split])] = outputs.arrays[key]
    for split, new in renamed.items():
        if (labels := outputs.samples(split, "labels")) is not None:
            blank = encode_texts("" for _ in labels)
            for index, name in enumerate(columns):
                values = column_of(earlier, split, name)
                arrays[keys.column(new, index)] = blank if values is None else values
    return arrays


def _features(
    job: Job, run: Run, outputs: Outputs, reporter: Reporter
) -> Iterator[tuple[str, dict[str, Floats]]]:
    """Yield each member of each inference, with its features by split."""

    def extracted(member: str, passes: int = 0) -> dict[str, Floats]:
        own = job if member == MODEL else replace(job, model=restored_model(run, member))
        if not passes and not run.weights_path(member).exists():
            return Extraction.frozen(own, reporter).of_splits(own)
        backbone = own.model.network.place_on(job.hardware.device).backbone
        folder = reporter.writer.scratch("passes" if passes else member)
        return Extraction(backbone, folder, reporter, passes).of_splits(own)

    for member in outputs.members.get("ensemble", [MODEL]):
        yield member, {split: values for split, (values,) in extracted(member).items()}
    if passes := outputs.members.get("mc-dropout"):
        features = extracted(MODEL, len(passes))
        for index, member in enumerate(passes):
            yield member, {split: values[index] for split, values in features.items()}


def _scores(earlier: Outputs, member: str, features: dict[str, Floats]) -> dict[str, Array]:
    """What each of a member's shipped heads makes of its features."""
    arrays: dict[str, Array] = {}
    for name in dict.fromkeys(classifier.head for classifier in CLASSIFIERS.values()):
        if head := earlier.head(member, name):
            arrays |= {keys.scores(member, s, name): head.scores(x) for s, x in features.items()}
    if member not in earlier.members.get("mc-dropout", ()):
        arrays |= {keys.features(member, split): values for split, values in features.items()}
    return arrays
