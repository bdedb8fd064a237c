"""Commands that look after runs: ls, stop and rm."""

import sys
import time

import typer

from ltui.commands.common import AsJson, RunNames

app = typer.Typer()


@app.command(epilog="Example: ltui ls --json")
def ls(as_json: AsJson = False) -> None:
    """List the runs, with their figures as trained and as shipped."""
    from engine.api.listing import headline_of
    from engine.reporting.formats import to_json
    from engine.reporting.sheets import Sheet
    from engine.runs import catalog
    from ltui.commands.printing import Printer, say
    from ltui.status import LIST_CAPTION, list_cells, list_columns

    listed = [(entry, headline_of(entry)) for entry in catalog.entries()]
    if as_json:
        records = [
            {
                "run": entry.run.name,
                "path": str(entry.run.path),
                **{
                    key: getattr(entry.state, key) for key in ("status", "kind", "created", "error")
                },
                "headline": headline,
            }
            for entry, headline in listed
        ]
        sys.stdout.write(to_json(records))
    elif listed:
        printer = Printer()
        columns = list_columns(printer.table_width)
        lines = (list_cells(entry, headline) for entry, headline in listed)
        rows = [[cells[name] for name in columns] for cells in lines]
        printer.sheets([Sheet("", columns, rows, len(columns) - 2, f"Figures: {LIST_CAPTION}.")])
        printer.notes(
            [
                f"{entry.run.name}: {problem}"
                for entry, headline in listed
                for problem in (headline.warnings if headline else [entry.state.error])
                if problem
            ]
        )
    else:
        say("No runs yet. Try: ltui run --preset digits-lt")


@app.command(epilog="Example: ltui stop mine")
def stop(runs: RunNames) -> None:
    """Stop running runs at a checkpoint; `ltui resume` goes on from there."""
    from engine.runs import catalog, control
    from ltui.commands.printing import say

    found = [catalog.find(name) for name in runs]
    # Some of a sweep's members will have ended. If all have, the first one's refusal says so.
    for run in [run for run in found if run.state().active] or found:
        control.request_stop(run)
    for run in found:
        while (state := run.state()).active:
            time.sleep(0.05)
        say(f"{run.name}: {state.status}")


@app.command(epilog="Example: ltui rm old-1 old-2")
def rm(runs: RunNames) -> None:
    """Delete runs that are not running."""
    from engine.runs import catalog

    for run in dict.fromkeys([catalog.find_to_remove(name) for name in runs]):
        catalog.remove(run)
