"""The sweep command."""

import os
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.errors import InputError
from ltui.commands.cluster import take_resources, with_slurm_flags
from ltui.commands.common import Ascii, AsJson, Headless, has_terminal, with_run_options
from ltui.commands.train import RUN_OPTIONS

if TYPE_CHECKING:
    from engine.sweeps.table import Standings

app = typer.Typer()


@app.command(epilog="Example: ltui sweep mnist-classifiers --data mnist.npz")
@with_slurm_flags
@with_run_options(RUN_OPTIONS)
def sweep(
    file: Annotated[
        str,
        typer.Argument(metavar="FILE.toml", help="A sweep file, or the name of a shipped sweep."),
    ],
    name: Annotated[str | None, typer.Option(help="What the runs' names begin with.")] = None,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Runs at a time; by default one per GPU, or per four cores."),
    ] = None,
    headless: Headless = False,
    as_json: AsJson = False,
    ascii_only: Ascii = False,
    **options: Any,
) -> None:
    """Run a grid of options and seeds, skipping what is finished, and print mean ± deviation."""
    from engine.models.names import trust
    from engine.reporting.formats import to_json
    from engine.runs import slurm as cluster
    from engine.sweeps import local, plan
    from engine.sweeps.table import Standings
    from ltui.commands.follow import explore
    from ltui.commands.printing import Printer

    on_cluster = take_resources(options)
    grid = plan.read(plan.locate(file), options, name)
    for member in grid.members:
        trust(member.request.get("model"), os.getcwd())
    writers = plan.unfinished(grid)
    if writers and on_cluster:
        cluster.submit(writers, on_cluster)
    elif writers:
        use_gpus = any(member.request.get("device") != "cpu" for member in grid.members)
        local.start(writers, local.slots(jobs and min(jobs, len(writers)), use_gpus=use_gpus))
    standings, status = Standings(grid), 0
    if has_terminal() and not (headless or as_json):
        explore(standings, ascii_only=ascii_only)
    else:
        status = _follow(standings)
    standings.update()
    if as_json:
        rows = [
            {"setting": row.setting, "method": row.method, "n": row.n, **row.figures}
            for row in standings.records()
        ]
        print(to_json({"sweep": grid.name, "rows": rows, "problems": standings.problems}), end="")
    else:
        printer = Printer(ascii_only=ascii_only)
        printer.sheets([standings.sheet()])
        notes = standings.problems
        if standings.active:
            notes.append("It goes on in the background; the same command returns to it")
        printer.notes(notes)
    raise typer.Exit(status or int(bool(standings.problems)))


def _follow(standings: "Standings") -> int:
    from engine.runs import control
    from ltui.commands.follow import interruptions
    from ltui.commands.printing import say

    told = ""
    with interruptions() as interrupted:
        while active := standings.update().active:
            if standings.status_counts != told:
                say(told := standings.status_counts)
            for run in active if interrupted else ():
                with suppress(InputError):
                    control.request_stop(run)
            time.sleep(0.3)
    return 130 if interrupted else 0
