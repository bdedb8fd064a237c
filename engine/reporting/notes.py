"""What a reader must know to take a report's figures rightly."""

from ..analysis.evaluation import Evaluator
from ..analysis.method import Method
from ..analysis.tally import GOAL_NAMES, NEAR_CHANCE, Tally, near_chance
from .figures import percent
from .records import Row


def scoring_notes(evaluator: Evaluator, split: str, rows: list[Row], as_trained: Row) -> list[str]:
    """Notes on how the rows were fitted and scored."""
    outputs, notes = evaluator.outputs, []
    if evaluator.is_only_split(split) and any(row.cross_fitted for row in rows):
        notes.append(
            "With one labelled split, fitted rows are cross-fitted: each half is scored by"
            " parameters chosen on the other"
        )
    elif split == outputs.fit_split != outputs.test_split:
        notes.append(
            f"τ, thresholds and the pick were chosen on {split}, so these figures flatter them;"
            " the calibrators are cross-fitted"
        )
    if near_chance(as_trained.accuracy, len(outputs.labels(split)), len(outputs.classes)):
        notes.append(NEAR_CHANCE)
    for note in dict.fromkeys(note for row in rows for note in row.notes):
        names = dict.fromkeys(row.classifier for row in rows if note in row.notes)
        notes.append(f"{', '.join(names)}: {note}")
    return notes


def near_copies_note(evaluator: Evaluator, split: str, method: Method) -> str | None:
    """The goal's value without the near copies of training images, if the split has any."""
    copies = evaluator.outputs.samples(split, "near_copies")
    if copies is None or not copies.any() or copies.all():
        return None
    goal, samples = evaluator.scoring.goal, evaluator.samples(split)
    answers = evaluator.answers(method, split)[~copies]
    tally = Tally.of(answers, samples.labels[~copies], samples.classes, samples.mix)
    return (
        f"Without the {copies.sum():,} near copies of training images in {split}, the shipped"
        f" classifier's {GOAL_NAMES[goal]} is {percent(tally.score(goal))}"
    )
