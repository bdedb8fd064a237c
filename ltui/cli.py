"""The `ltui` command. Each command imports what it needs when it runs, so that all start fast."""

import io
import os
import sys
from typing import Annotated

import typer

from engine import VERSION
from engine.errors import InputError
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(standalone_mode=False)
        sys.stdout.flush()
    except (InputError, typer.TyperException) as error:
        message = error.format_message() if hasattr(error, "format_message") else str(error)
        print(f"ltui: {printable(message)}", file=sys.stderr)
        status = 2
    except (KeyboardInterrupt, typer.Abort):
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    sys.exit(status)
