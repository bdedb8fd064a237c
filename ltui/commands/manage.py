"""Commands that look after runs: ls, stop and rm."""

import json
import time

import typer

from ltui.commands.common import AsJson, RunNames

app = typer.Typer()


@app.command(epilog="Example: ltui ls --json")
def ls(as_json: AsJson = False) -> None:
    """List the runs, with balanced accuracy as trained and at best."""
    from engine.reporting.sheets import Sheet
    from engine.runs import catalog
    from ltui.commands.printing import Printer, say
    from ltui.status import LIST_HEADER, list_row

    entries = catalog.entries()
    if as_json:
        keys = ("status", "kind", "created", "error", "headline")
        print(
            json.dumps(
                [
                    {
                        "run": e.run.name,
                        "path": str(e.run.path),
                        **{k: e.state.get(k) for k in keys},
                    }
                    for e in entries
                ]
            )
        )
    elif entries:
        printer = Printer()
        printer.sheets([Sheet("", LIST_HEADER, [list_row(entry) for entry in entries], names=4)])
        printer.notes(
            [f"{e.run.name}: {e.state['error']}" for e in entries if e.state.get("error")]
        )
    else:
        say("No runs yet. Try: ltui run --preset digits-lt")


@app.command(epilog="Example: ltui stop mine")
def stop(runs: RunNames) -> None:
    """Stop running runs at a checkpoint; `ltui resume` goes on from there."""
    from engine.runs import catalog, control
    from engine.runs.folder import ACTIVE
    from ltui.commands.printing import say

    found = [catalog.find(name) for name in runs]
    # Some of a sweep's members will have ended. If all have, the first one's refusal says so.
    for run in [run for run in found if run.state()["status"] in ACTIVE] or found:
        control.request_stop(run)
    for run in found:
        while (status := run.state()["status"]) in ACTIVE:
            time.sleep(0.05)
        say(f"{run.name}: {status}")


@app.command(epilog="Example: ltui rm old-1 old-2")
def rm(runs: RunNames) -> None:
    """Delete runs that are not running."""
    from engine.runs import catalog

    for run in dict.fromkeys([catalog.find_to_remove(name) for name in runs]):
        catalog.remove(run)
