"""The import command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ltui.commands.common import Ascii, Headless, NewName, has_terminal, with_run_options

app = typer.Typer()


def _column(text: str, metavar: str = "NAME") -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Columns and arrays")


@app.command("import", epilog="Example: ltui import outputs.npz --name mine")
@with_run_options(["goal", "mix", "train_counts", "groups"])
def import_(
    file: Annotated[
        Path,
        typer.Argument(help=".npz, .npy, .safetensors, .pt, CSV, JSON Lines, xlsx or Parquet."),
    ],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The labels, if they are in a second file.")
    ] = None,
    name: NewName = None,
    classes: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help="The classes in output order: a file, a,b,c, or imagenet."
        ),
    ] = None,
    scores: Annotated[
        str | None,
        typer.Option(metavar="logits|probs", help="What the scores are, whatever their name."),
    ] = None,
    label_column: Annotated[str | None, _column("The true class.")] = None,
    prediction_column: Annotated[str | None, _column("The predicted class.")] = None,
    confidence_column: Annotated[str | None, _column("The prediction's confidence.")] = None,
    score_columns: Annotated[
        str | None, _column("One score per class: a list, or a pattern with a star.")
    ] = None,
    score_class: Annotated[str | None, _column("The class of a single score.", "CLASS")] = None,
    id_column: Annotated[str | None, _column("What to join --labels by; two names as a,b.")] = None,
    ignore: Annotated[
        str | None, _column("What to leave out: a list, or a pattern with a star.")
    ] = None,
    headless: Headless = False,
    ascii_only: Ascii = False,
    **options: Any,
) -> None:
    """Make a run from any model's saved outputs."""

    from engine.analysis.method import Scoring
    from engine.config.options import Config
    from engine.config.request import spelled, validated
    from engine.importing import files, saving
    from engine.importing.proposal import ImportFlags
    from engine.runs import catalog
    from ltui.commands import follow
    from ltui.commands.printing import print_headline, say

    name = catalog.free_name(file.stem) if name is None else name
    catalog.check_unused(name)
    stated = spelled({key: options[key] for key in ("goal", "mix", "groups")}, Path.cwd())
    # Checking options takes a tenth of a second, and a plain import has none.
    settings = Config(**validated(stated)) if stated else Config()
    flags = ImportFlags(
        scores=scores,
        labels=labels,
        label_column=label_column,
        prediction_column=prediction_column,
        confidence_column=confidence_column,
        score_columns=score_columns,
        score_class=score_class,
        id_column=id_column,
        ignore=ignore,
        classes=classes,
        train_counts=options["train_counts"],
    )
    imported = files.from_file(file, flags, settings.groups)
    run, worker = saving.save(imported, name, str(file), Scoring(settings.goal, settings.mix))
    for line in saving.summary(imported):
        say(line)
    del imported
    if worker or (has_terminal() and not headless):
        follow.see_through(run, worker, headless=headless, ascii_only=ascii_only)
    else:
        print_headline(run)
