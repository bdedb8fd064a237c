"""The `ltui` command. Each command imports what it needs when it runs, so that all start fast."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from engine import VERSION
from engine.errors import InputError, cause, is_out_of_memory
from engine.text import printable
from ltui.commands import evaluate, export, importing, inspect, manage, sweep, train
from ltui.commands.common import Ascii

EXAMPLES = """\
Examples:

  ltui run --preset mnist-lt\n
  ltui run --data photos/\n
  ltui import logits.npz --name mine\n
  ltui export mine -o corrected.pt2
"""

app = typer.Typer(
    epilog=EXAMPLES,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (train, sweep, importing, evaluate, inspect, export, manage):
    app.add_typer(commands.app)


@app.callback(invoke_without_command=True)
def home(
    context: typer.Context,
    ascii_only: Ascii = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Find the classes that a classifier fails on, correct it, and take it away.

    With no command: the saved runs or, the first time, a demonstration on embedded data.
    """
    if version:
        print(f"ltui {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        train.home(ascii_only=ascii_only)


def main() -> None:
    # At the usual 700, collections among what imports create take a fifth of a short command.
    gc.set_threshold(100_000)
    _open_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(standalone_mode=False)
        sys.stdout.flush()
    except (InputError, typer.TyperException) as error:
        _complain(error.format_message() if hasattr(error, "format_message") else str(error))
        status = 2
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except BrokenPipeError:
        status = 0
    except SystemExit as error:
        # Typer and Rich both turn a reader that has had enough, such as `head`, into a failure.
        status = 0 if isinstance(error.__context__, BrokenPipeError) else error.code
    except Exception as error:
        if is_out_of_memory(error):
            _complain(f"there is too little memory ({cause(error)})")
        elif isinstance(error, OSError):
            _complain(f"{error.filename}: {cause(error)}" if error.filename else cause(error))
        else:
            raise
        status = 1
    _flush_or_discard()
    gc.freeze()  # Nor need the last one search everything.
    sys.exit(status)


def _open_closed_streams() -> None:
    """Put the null device in the place of a closed stream, whose number a run's file would get."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _complain(message: str) -> None:
    with suppress(OSError):
        print(f"ltui: {printable(message)}", file=sys.stderr)


def _flush_or_discard() -> None:
    """Drop output that cannot be written, or Python would try again as it exits, and print why."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
