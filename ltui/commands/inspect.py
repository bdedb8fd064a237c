"""Commands that show results: open, report and compare."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from engine.analysis.reliability import BINS
from ltui.commands.common import (
    Ascii,
    AsJson,
    Binning,
    Bins,
    Force,
    RunName,
    RunNames,
    has_terminal,
    with_run_options,
)
from ltui.commands.shipping_flags import changes_of, with_purpose_flags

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
@with_purpose_flags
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
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Also figures for each value of a column of the list."),
    ] = None,
    bins: Bins = BINS,
    binning: Binning = "width",
    everything: Annotated[
        bool, typer.Option("--all", help="Also every calibrator and every class.")
    ] = False,
    plots: Annotated[
        bool, typer.Option("--plots", help="Also the bars and reliability diagrams, as text.")
    ] = False,
    ascii_only: Ascii = False,
    force: Force = False,
    **flags: Any,
) -> None:
    """Print or write a run's results."""
    from engine import api
    from engine.errors import lookup
    from engine.files import check_free, write_output
    from engine.reporting.formats import FORMATS
    from ltui.commands.printing import Printer, progress_line

    kind = "json" if as_json else format or (output.suffix[1:].lower() if output else "text")
    render = lookup("format", kind, {**FORMATS, **({} if output else {"text": None})})
    if output:
        check_free(output, overwrite=force)
    analysis = api.open(run).for_report(**changes_of(flags))  # type: ignore[misc]
    analysis = analysis.rescored(replace(analysis.scoring, bins=bins, binning=binning))
    with progress_line() as progress:
        results = analysis.results(split, tau=tau, by=by, progress=progress)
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
@with_run_options(["goal", "mix"])
def compare(
    runs: RunNames,
    as_json: AsJson = False,
    bins: Bins = BINS,
    binning: Binning = "width",
    ascii_only: Ascii = False,
    **options: Any,
) -> None:
    """Show runs side by side: results, what differs, and their reliability."""
    from engine import api
    from engine.api import compare as comparing
    from engine.reporting.comparison import comparison_sheets
    from engine.reporting.formats import to_json
    from ltui.commands.printing import Printer
    from ltui.draw.reports import comparison_plots

    analyses = [api.open(run).amended(**options) for run in runs]
    records = comparing.compare(
        [each.rescored(replace(each.scoring, bins=bins, binning=binning)) for each in analyses]
    )
    if as_json:
        sys.stdout.write(to_json({"runs": records}))
        return
    printer = Printer(ascii_only=ascii_only)
    printer.sheets(comparison_sheets(records))
    printer.grid(comparison_plots(records, printer.width))
