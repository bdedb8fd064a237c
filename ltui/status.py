"""A run's state in a few words, for the screen and the commands alike."""

import shlex
import time
from pathlib import Path

from engine.reporting.sheets import percent
from engine.runs import catalog
from engine.runs.events import History
from engine.runs.folder import Run
from engine.types import Json
from ltui.draw.glyphs import bar as bar_glyphs

LIST_HEADER = ["run", "status", "what", "started", "joint", "best", "by", "ECE"]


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
    """Such as 'epoch 3/4 · 6.3k img/s · 0:02 left'."""
    event = history.activity
    if not event:
        return ""
    if event["event"] == "progress":
        done, total = event["done"], event["total"]
        parts = [f"{event['task']} {done:,}/{total:,}" if total > 1 else event["task"]]
    else:
        curves = history.members[event["member"]]
        done = event["step"]
        total = curves.epochs * curves.steps_per_epoch
        parts = [f"model {event['member'] + 1}"] * bool(event["member"])
        parts += [
            f"epoch {(done - 1) // curves.steps_per_epoch + 1}/{curves.epochs}",
            f"{short_number(event['images_per_second'])} img/s",
        ]
    if event.get("left"):
        parts.append(f"{clock(event['left'])} left")
    return (f"{bar_glyphs(done / total, 20):░<20} " if bar and total > 1 else "") + " · ".join(
        parts
    )


def subject(state: Json) -> str:
    """What a run is of: its data, model and sampler."""
    config = state["config"]
    parts = [
        Path(str(config.get("data", ""))).name,
        config.get("model"),
        config.get("sampler") if state.get("kind") == "trained" else None,
    ]
    return " · ".join(str(part) for part in parts if part)


def list_row(entry: catalog.Entry) -> list[str]:
    state = entry.state
    best = state.get("headline")
    figures = (
        [
            percent(best["joint"]),
            percent(best["balanced_accuracy"]),
            best["classifier"],
            percent(best["ece"], 2),
        ]
        if best
        else [""] * 4
    )
    started = (
        time.strftime("%m-%d %H:%M", time.localtime(state["created"])) if state["created"] else ""
    )
    return [entry.run.name, state["status"], subject(state), started, *figures]


def quoted(run: Run) -> str:
    """How to name a run in a command."""
    findable = run.path.parent == catalog.home() and run.name.isprintable() and run.name[0] != "-"
    return shlex.quote(run.name if findable else str(run.path))
