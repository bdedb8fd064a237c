"""The flags that override what a run ships, and the command that repeats a choice."""

from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from engine.analysis.calibrators import CALIBRATORS
from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.outputs import INFERENCES
from engine.errors import InputError
from ltui.commands.common import choice, option_flags, with_flags

if TYPE_CHECKING:
    from engine.api.changes import Changes

METHOD = "Method (by default your saved choice, or else the pick)"
TARGETS = "Promises (each holds on fresh data in 9 of 10 cases, or is refused)"


def _target(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=TARGETS)


PURPOSE_FLAGS = {
    **option_flags(["goal", "mix"]),
    "target_recall": Annotated[
        list[str] | None, _target("Find at least this share of a class. Repeatable.", "CLASS=X")
    ],
    "target_precision": Annotated[
        list[str] | None,
        _target("Be right this often in answering a class. Repeatable.", "CLASS=X"),
    ],
    "target_accuracy": Annotated[
        float | None, _target("Accept only what is this accurate; send the rest to review.", "X")
    ],
    "review": Annotated[
        float | None, _target("Send the least confident to review, up to this share.", "SHARE")
    ],
    "coverage": Annotated[
        float | None, _target("Give sets of classes that hold the true one this often.", "X")
    ],
}
METHOD_FLAGS = {
    "classifier": Annotated[
        str | None,
        choice(
            "The classifier; it sets a saved choice aside.", CLASSIFIERS, rich_help_panel=METHOD
        ),
    ],
    "calibrator": Annotated[
        str | None, choice("The calibrator.", CALIBRATORS, rich_help_panel=METHOD)
    ],
    "inference": Annotated[
        str | None, choice("One pass, or several.", INFERENCES, rich_help_panel=METHOD)
    ],
    "tau": Annotated[
        float | None, typer.Option(help="The classifier's τ.", rich_help_panel=METHOD)
    ],
    "temperature": Annotated[
        float | None, typer.Option(help="A temperature set by hand.", rich_help_panel=METHOD)
    ],
}
with_purpose_flags = with_flags(PURPOSE_FLAGS)
with_shipping_flags = with_flags(PURPOSE_FLAGS | METHOD_FLAGS)


def changes_of(flags: dict[str, Any]) -> "Changes":
    """The flags' values, as `Analysis` takes them."""
    by_class = {
        name: _by_class(name, flags.get(name)) for name in ("target_recall", "target_precision")
    }
    return cast("Changes", flags | by_class)


def _by_class(flag: str, given: list[str] | None) -> dict[str, float]:
    targets = {}
    for text in given or ():
        name, _, value = text.rpartition("=")
        try:
            targets[name] = float(value)
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f"--{flag.replace('_', '-')} takes CLASS=X, as in bear=0.9, not '{text}'"
            )
    return targets
