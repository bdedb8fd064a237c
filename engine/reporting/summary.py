"""What is shipped, what it gains and what it costs, in sentences."""

from ..analysis.slices import Slice
from ..analysis.tally import GOAL_NAMES, Goal
from ..errors import listing
from .figures import percent, span
from .records import Measured, Promise, Row, ShippedRow

FIGURE_NAMES = {
    "review": "sent to review",
    "false_alarms_per_thousand": "false alarms per thousand images",
    "class_mean_coverage": "its mean over classes",
    "set_size": "classes a set",
}
"""Of a promise's figures, where the key is not the name."""
COUNTS = ("false_alarms_per_thousand", "set_size")
NOTABLE = 0.0005
FINAL = "This final model has seen every label, so its figures are those of the earlier run."


def summarise(as_trained: Row, shipped: ShippedRow, goal: Goal, final: bool = True) -> list[str]:
    """The sentences at the top of every report. Only a `final` model can be exported."""
    verb = "Ships" if final else "So far, it would ship"
    sentences = [f"{verb} {shipped.description}: {shipped.reason}."]
    sentences += [f"{warning}." for warning in shipped.warnings]
    sentences += change_sentences(as_trained, shipped, goal)
    if shipped.verdict:
        worst = f", above all for {shipped.worst_class}" if shipped.worst_class else ""
        sentences.append(
            f"Its confidence: {shipped.verdict}{worst}; ECE {percent(shipped.ece, 2)}, against"
            f" {percent(as_trained.ece, 2)} as trained."
        )
    return sentences + [promise_sentence(promise) for promise in shipped.promises]


def change_sentences(before: Row, after: Row, goal: Goal) -> list[str]:
    """What a method gains in the goal over the model as trained, and what else it moves."""
    name, gain = GOAL_NAMES[goal], after.gain
    if (before.answered, before.per_class) == (after.answered, after.per_class):
        return [
            f"It answers as trained: {name} {percent(after.score(goal))} (95% interval"
            f" {span(after.intervals.of_goal(goal))})."
        ]
    low, high = (100 * end for end in gain.interval)
    noise = ", within noise" if gain.within_noise else ""
    sentences = [
        f"It takes {name} from {percent(before.score(goal))} to {percent(after.score(goal))}"
        f" ({low:+.1f} to {high:+.1f} at 95%{noise})."
    ]
    others = {GOAL_NAMES[g]: (before.score(g), after.score(g)) for g in GOAL_NAMES if g != goal}
    others["mean precision"] = before.macro_precision, after.macro_precision
    if before.many is not None and after.many is not None:
        others["recall of common classes"] = before.many, after.many
    costs = [
        f"{figure} {percent(was)} → {percent(now)}"
        for figure, (was, now) in others.items()
        if now < was - NOTABLE
    ]
    if costs:
        return [*sentences, f"It costs {', '.join(costs)}."]
    return [*sentences, f"It costs nothing in {listing(others)}."]


def measured_text(key: str, measured: Measured) -> str:
    """A promise's figure, with its interval."""
    if measured.value is None:
        return "n/a"
    scale, unit = (1, "") if key in COUNTS else (100, "%")
    text = f"{scale * measured.value:.{2 if key == 'set_size' else 1}f}{unit}"
    if measured.interval is None:
        return text
    low, high = measured.interval
    return f"{text} ({scale * low:.1f}–{scale * high:.1f})"


def promise_sentence(promise: Promise) -> str:
    figures = ", ".join(
        f"{FIGURE_NAMES.get(key, key)} {measured_text(key, measured)}"
        for key, measured in promise.figures.items()
    )
    short = (
        f" Below the target: {listing(promise.short_classes, 8)}." if promise.short_classes else ""
    )
    return f"For {promise.target}: {figures}.{short}"


def slice_sentence(column: str, slices: list[Slice]) -> str:
    """Which values of a column are really worse."""
    worse = [
        f"{each.value or '(blank)'} ({percent(each.accuracy)})" for each in slices if each.worse
    ]
    if not worse:
        return f"No value of {column} has a lower accuracy than the rest, beyond noise."
    return f"Accuracy is really lower than elsewhere where {column} is {listing(worse, 5)}."
