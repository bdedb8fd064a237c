"""A run's state in a few words, for the screen and the commands alike."""

import shlex
import time
from pathlib import Path

from engine.analysis.shipping import Choice
from engine.analysis.tally import GOAL_NAMES
from engine.reporting.figures import percent
from engine.reporting.records import Headline
from engine.runs import catalog
from engine.runs.events import History, Progressed
from engine.runs.folder import Run
from engine.runs.records import Manifest
from ltui.draw.glyphs import bar as bar_glyphs

LIST_CAPTION = "as trained → shipped, on test, in percent"
WARNED = "!"


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes}:{rest:02}" if minutes < 60 else f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
    )


def short_number(value: float) -> str:
    """At most four characters: 987, 6.3k, 45k, 1.2M."""
    for unit, size in (("M", 1e6), ("k", 1e3)):
        if value >= size - size / 2000:
            return f"{value / size:.{int(value < 9.95 * size)}f}{unit}"
    return f"{value:.0f}"


def activity(history: History, *, bar: bool = False) -> str:
    """What the worker is doing, such as 'epoch 3/4 · 6.3k img/s · 0:02 left'."""
    event = history.activity
    if event is None:
        return ""
    if isinstance(event, Progressed):
        done, total = event.done, event.total
        parts = [f"{event.task} {done:,}/{total:,}" if total > 1 else event.task]
    else:
        curves = history.members[event.member]
        done, total = event.step, curves.epochs * curves.steps_per_epoch
        parts = [f"model {event.member + 1}"] if event.member else []
        parts.append(f"epoch {(done - 1) // curves.steps_per_epoch + 1}/{curves.epochs}")
        parts.append(f"{short_number(event.images_per_second)} img/s")
    if event.left:
        parts.append(f"{clock(event.left)} left")
    text = " · ".join(parts)
    return f"{bar_glyphs(done / total, 20):░<20} {text}" if bar and total > 1 else text


def subject(state: Manifest) -> str:
    """What a run is of: its data, model and sampler."""
    parts = [Path(str(state.config.get("data", ""))).name, state.config.get("model")]
    if state.kind == "trained":
        parts.append(state.config.get("sampler"))
    return " · ".join(str(part) for part in parts if part)


def list_cells(entry: catalog.Entry, headline: Headline | None) -> dict[str, str]:
    """A run's line in a list, by column."""
    state = entry.state
    started = time.strftime("%m-%d %H:%M", time.localtime(state.created)) if state.created else ""
    cells = {"run": entry.run.name, "status": state.status, "what": subject(state)}
    cells |= {"started": started, "ships": "", "goal": "", "score": "", "ECE": ""}
    if headline:
        mark = WARNED if headline.warnings else ""
        cells["ships"] = mark + headline.description
        cells["goal"] = GOAL_NAMES[headline.goal].removesuffix(" accuracy")
        cells["score"] = f"{percent(headline.joint_score)}→{percent(headline.score)}"
        cells["ECE"] = f"{percent(headline.joint_ece, 2)}→{percent(headline.ece, 2)}"
    return cells


def list_columns(width: int | None) -> list[str]:
    """The columns of a list of runs that suit a width; all of them for None."""
    columns = ["run", "status", "what", "started", "ships", "goal", "score", "ECE"]
    least_width = {"what": 110, "started": 130}
    return [name for name in columns if width is None or width >= least_width.get(name, 0)]


def quoted(run: Run) -> str:
    """How to name a run in a command."""
    findable = run.path.parent == catalog.home() and run.name.isprintable() and run.name[0] != "-"
    return shlex.quote(run.name if findable else str(run.path))


def choice_flags(choice: Choice) -> list[str]:
    """The flags of `choose` and `export` that give this choice, whatever is saved."""
    assert choice.method
    settings = {"goal": choice.goal, "mix": choice.mix, **vars(choice.method)}
    flags = [f"--{name}={value}" for name, value in settings.items() if value is not None]
    for target in choice.targets:
        name = target.kind if target.kind in ("review", "coverage") else f"target-{target.kind}"
        of_class = "" if target.of_class is None else f"{target.of_class}="
        flags.append(f"--{name}={of_class}{target.value}")
    return flags
