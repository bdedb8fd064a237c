"""What keys do on more than one screen."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from textual.widget import Widget

from engine.errors import InputError
from engine.runs import catalog, control
from engine.runs.folder import Run
from ltui.screen.base import app_of
from ltui.screen.screens.dialogs import Confirm

T = TypeVar("T")


def after(current: T, items: Sequence[T], by: int = 1) -> T:
    """The item that comes `by` places on, going round."""
    return items[(items.index(current) + by) % len(items)]


def confirm(widget: Widget, question: str, act: Callable[[], object]) -> None:
    def answered(yes: bool | None) -> None:
        try:
            if yes:
                act()
        except InputError as error:
            app_of(widget).tell(str(error), problem=True)

    widget.app.push_screen(Confirm(question), answered)


def confirm_stop(widget: Widget, run: Run) -> None:
    if catalog.entry(run).state.active:
        confirm(widget, f"Stop {run.name}? It can be resumed.", lambda: control.request_stop(run))
    else:
        app_of(widget).tell(f"{run.name} is not running.")
