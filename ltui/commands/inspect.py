"""Commands that show results: open, report and compare."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from engine.analysis.reliability import BINS
from engine.analysis.selective import TARGET_ACCURACY
from ltui.commands.common import (
    Ascii,
    AsJson,
    Binning,
    Bins,
    Force,
    Mix,
    RunName,
    RunNames,
    has_terminal,
)

app = typer.Typer()


@app.command("open", epilog="Example: ltui open mine")
def open_(run: RunName, ascii_only: Ascii = False) -> None:
    """Explore a live or finished run."""
    from engine.runs import catalog
    from ltui.commands.follow import explore

    found = catalog.find(run)
    found.manifest()
    if has_terminal():
        explore(found, ascii_only=ascii_only)
    else:
        report(run, plots=True, ascii_only=ascii_only)


@app.command(epilog="Example: ltui report mine -o report.html")
def report(
    run: RunName,
    as_json: AsJson = False,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="text|md|csv|json|html", help="By default, the output file's suffix, or text."
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to a file.")] = None,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="train|val|test", help="Or a shift, such as rotate90. Test by default."
        ),
    ] = None,
    tau: Annotated[float | None, typer.Option(help="Fix the τ of tau-norm.")] = None,
    bins: Bins = BINS,
    binning: Binning = "width",
    mix: Mix = None,
    target_accuracy: Annotated[
        float, typer.Option(help="The accuracy that the confidence threshold aims at.")
    ] = TARGET_ACCURACY,
    everything: Annotated[
        bool, typer.Option("--all", help="Also every calibrator and every class.")
    ] = False,
    plots: Annotated[
        bool, typer.Option("--plots", help="Also the bars and reliability diagrams, as text.")
    ] = False,
    ascii_only: Ascii = False,
    force: Force = False,
) -> None:
    """Print or write a run's results."""
    from engine.analysis.evaluation import Scoring
    from engine.errors import lookup
    from engine.files import check_free, write_output
    from engine.reporting.formats import FORMATS
    from engine.reporting.saved import run_report
    from engine.runs import catalog
    from ltui.commands.printing import Printer, progress_line

    kind = "json" if as_json else format or (output.suffix[1:].lower() if output else "text")
    render = lookup("format", kind, {**FORMATS, **({} if output else {"text": None})})
    if output:
        check_free(output, overwrite=force)
    found = catalog.find(run)
    scoring = Scoring(bins, binning, mix or (found.choice() or Scoring).mix, target_accuracy)
    with progress_line() as progress:
        results = run_report(found, split, tau, scoring, progress=progress)
    if render and output:
        # The mark tells Excel that the text is UTF-8.
        write_output(
            output,
            render(results).encode("utf-8-sig" if kind == "csv" else "utf-8"),
            overwrite=force,
        )
    elif render:
        sys.stdout.write(render(results))
    else:
        from ltui.draw.reports import report_plots

        printer = Printer(ascii_only=ascii_only)
        printer.report(results, everything=everything)
        for grid in report_plots(results, printer.width) if plots or ascii_only else ():
            printer.grid(grid)


@app.command(epilog="Example: ltui compare mine theirs")
def compare(
    runs: RunNames,
    as_json: AsJson = False,
    bins: Bins = BINS,
    binning: Binning = "width",
    mix: Mix = None,
    ascii_only: Ascii = False,
) -> None:
    """Show runs side by side: results, what differs, and their reliability."""
    from engine.analysis.evaluation import Scoring
    from engine.reporting import compare as comparing
    from engine.runs import catalog
    from ltui.commands.printing import Printer
    from ltui.draw.reports import comparison_plots

    records = comparing.compare(
        [catalog.find(run) for run in runs], Scoring(bins, binning, mix or Scoring.mix)
    )
    if as_json:
        print(json.dumps({"runs": records}))
        return
    printer = Printer(ascii_only=ascii_only)
    printer.sheets(comparing.sheets(records))
    printer.grid(comparison_plots(records, printer.width))
