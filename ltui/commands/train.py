"""Commands that train: run and resume."""

import os
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.config.options import MAY_CHANGE, Config
from engine.config.shipped import preset_files
from engine.errors import InputError
from ltui.commands.cluster import take_resources, with_slurm_flags
from ltui.commands.common import (
    Ascii,
    Detach,
    Headless,
    NewName,
    RunName,
    TrustedModel,
    choice,
    has_terminal,
    with_run_options,
)

if TYPE_CHECKING:
    from engine.runs.control import Worker
    from engine.runs.slurm import Resources
    from engine.runs.writer import RunWriter

app = typer.Typer()

EVAL_ONLY = ("classes", "subset", "train_counts")
RUN_OPTIONS = [field.name for field in fields(Config) if field.name not in EVAL_ONLY]


@app.command(epilog="Example: ltui run --preset cifar10-lt --sampler sqrt --headless")
@with_slurm_flags
@with_run_options(RUN_OPTIONS)
def run(
    preset: Annotated[str | None, choice("A ready-made run.", preset_files())] = None,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.toml",
            help="Options in a file. Flags override it, and it overrides the preset.",
        ),
    ] = None,
    name: NewName = None,
    headless: Headless = False,
    detach: Detach = False,
    ascii_only: Ascii = False,
    **options: Any,
) -> None:
    """Train a model once, and explore every correction of it."""
    from engine.config.request import resolve
    from engine.models.names import trust
    from engine.runs import catalog, control
    from ltui.commands.follow import see_through

    on_cluster = take_resources(options)
    request = resolve(preset, config, options)
    trust(request.get("model"), os.getcwd())
    stem = preset or (config or Path(options["data"] or "digits-lt").resolve()).stem
    writer = control.create(catalog.free_name(stem) if name is None else name, "trained", request)
    try:
        worker = _launch(writer, on_cluster)
    except InputError:
        catalog.remove(writer.run)
        raise
    see_through(writer.run, worker, headless=headless, detach=detach, ascii_only=ascii_only)


def _launch(writer: "RunWriter", on_cluster: "Resources | None") -> "Worker | None":
    from engine.runs import control, slurm

    if on_cluster:
        slurm.submit([writer], on_cluster)
        return None
    return control.launch(writer)


@app.command(epilog="Example: ltui resume mine --headless")
@with_slurm_flags
@with_run_options(MAY_CHANGE)
def resume(
    run: RunName,
    headless: Headless = False,
    detach: Detach = False,
    ascii_only: Ascii = False,
    model: TrustedModel = None,
    **options: Any,
) -> None:
    """Go on with a stopped or interrupted run, to the results it would have had."""
    from engine.config.evaluations import earlier_run
    from engine.config.request import validated
    from engine.models.names import allow_import, trust
    from engine.runs import catalog, control
    from ltui.commands.follow import see_through

    found = catalog.find(run)
    if found.state().status == "finished":
        return see_through(found, None, headless=headless, detach=detach, ascii_only=ascii_only)
    manifest = found.manifest()
    trust(model, manifest.directory)
    if not earlier_run(manifest.config):
        allow_import(manifest.config.get("model"), manifest.directory)
    on_cluster = take_resources(options)
    changes = validated({key: value for key, value in options.items() if value is not None})
    worker = _launch(control.reopen(found, changes), on_cluster)
    return see_through(
        found, worker, headless=headless, detach=detach, ascii_only=ascii_only, new=False
    )


def home(*, ascii_only: bool) -> None:
    """`ltui` with no command."""
    from engine.runs import catalog, control
    from ltui.commands.follow import explore, see_through
    from ltui.commands.manage import ls

    if any(entry.state.status != "foreign" for entry in catalog.scan()):
        return explore(None, ascii_only=ascii_only) if has_terminal() else ls()
    from engine.config.request import resolve

    writer = control.create(
        catalog.free_name("digits-lt"), "trained", resolve("digits-lt", None, {})
    )
    worker = control.launch(writer)
    if has_terminal():
        return explore(writer.run, ascii_only=ascii_only)
    return see_through(writer.run, worker, headless=True, ascii_only=ascii_only)
