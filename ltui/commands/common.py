"""Arguments that several commands share."""

import inspect
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import typer

from engine.config.options import Config

F = TypeVar("F", bound=Callable[..., None])


def _run_names(incomplete: str) -> list[str]:
    from engine.runs import catalog

    return [entry.run.name for entry in catalog.entries() if entry.run.name.startswith(incomplete)]


def choice(description: str, names: Collection[str], **settings: Any) -> Any:
    """An option whose help lists `names`, and which the shell completes. Its command checks it."""
    return typer.Option(
        help=f"{description} One of: {', '.join(names)}.",
        metavar="NAME",
        autocompletion=lambda: list(names),
        **settings,
    )


RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's name or folder.", autocompletion=_run_names)
]
RunNames = Annotated[
    list[str],
    typer.Argument(metavar="RUN...", help="Names or folders of runs.", autocompletion=_run_names),
]
NewName = Annotated[str | None, typer.Option("--name", help="A name for the run.")]
Headless = Annotated[
    bool, typer.Option("--headless", help="No screen: progress on stderr, results on stdout.")
]
Detach = Annotated[
    bool, typer.Option("--detach", help="Print the run's folder once it has started, and return.")
]
Ascii = Annotated[bool, typer.Option("--ascii", help="Draw with ASCII alone.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file if it exists.")]
Bins = Annotated[int, typer.Option(help="Bins of ECE and the reliability diagram.")]
Binning = Annotated[
    str, typer.Option(metavar="width|mass", help="Bins of equal width, or of equal mass.")
]
TrustedModel = Annotated[
    str | None,
    typer.Option("--model", help="Lets a run from elsewhere import its package.module:factory."),
]


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def option_flags(names: Collection[str]) -> dict[str, Any]:
    """The flags of these fields of `Config`."""
    return {f.name: _flag(f.type, f.metadata) for f in fields(Config) if f.name in names}


def with_run_options(names: Collection[str]) -> Callable[[F], F]:
    """Give a command a flag for each of these fields of `Config`, passed in its **options."""
    return with_flags(option_flags(names))


def with_flags(annotations: Mapping[str, Any]) -> Callable[[F], F]:
    """Give a command these flags, passed in its **options; None where they were left out."""

    def decorate(command: F) -> F:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        flags = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in annotations.items()
        ]
        command.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in own + flags}
        return command

    return decorate


def _flag(kind: Any, metadata: Any) -> Any:
    """An option's flag. Its value stays text, so that flags and files get the same checks."""
    plain = kind if get_origin(kind) in (None, tuple, Literal) else get_args(kind)[0]
    text, settings = metadata["description"], {"rich_help_panel": metadata["title"]}
    if get_origin(plain) is Literal:
        return Annotated[str | None, choice(text, get_args(plain), **settings)]
    metavar = {bool: None, int: "N", float: "X", str: "TEXT"}.get(plain, "A,B,...")
    option = typer.Option(help=text, metavar=metavar, show_default=False, **settings)
    return Annotated[bool | None if plain is bool else str | None, option]
