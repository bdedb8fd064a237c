"""The import command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ltui.commands.common import Ascii, Headless, NewName, has_terminal, with_run_options

app = typer.Typer()


def _column(text: str) -> Any:
    return typer.Option(metavar="NAME", help=text, rich_help_panel="Columns of a table")


@app.command("import", epilog="Example: ltui import outputs.npz --name mine")
@with_run_options(["classes", "train_counts", "groups"])
def import_(
    file: Annotated[Path, typer.Argument(help=".npz, .safetensors, .pt, CSV, TSV or Parquet.")],
    name: NewName = None,
    scores: Annotated[
        str | None,
        typer.Option(
            metavar="logits|probs", help="What the scores are, where the file does not say."
        ),
    ] = None,
    label_column: Annotated[str | None, _column("The true class.")] = None,
    prediction_column: Annotated[str | None, _column("The predicted class.")] = None,
    confidence_column: Annotated[str | None, _column("The prediction's confidence.")] = None,
    score_columns: Annotated[
        str | None, _column("One score per class: a list, or a pattern with a star.")
    ] = None,
    headless: Headless = False,
    ascii_only: Ascii = False,
    **options: Any,
) -> None:
    """Make a run from any model's saved outputs."""

    from engine.config.options import Config
    from engine.config.request import validated
    from engine.importing import arrays, files, saving
    from engine.runs import catalog
    from ltui.commands import follow
    from ltui.commands.printing import say
    from ltui.status import quoted

    name = catalog.free_name(file.stem) if name is None else name
    catalog.check_unused(name)
    groups = (
        validated({"groups": options["groups"]})["groups"] if options["groups"] else Config.groups
    )
    columns = {
        "label": label_column,
        "prediction": prediction_column,
        "confidence": confidence_column,
        "scores": score_columns,
    }
    given = files.read_outputs(file, scores, columns)
    given = files.with_lists(given, options["classes"], options["train_counts"])
    imported = arrays.from_arrays(given, scores, groups)
    run, worker = saving.save(imported, name, str(file))
    for line in saving.summary(imported):
        say(line)
    del given, imported
    if worker or (has_terminal() and not headless):
        follow.attend(run, worker, headless=headless, ascii_only=ascii_only)
    else:
        figures, name = run.manifest()["headline"], quoted(run)
        print(f"As given: balanced accuracy {figures['joint']:.2%}, ECE {figures['joint_ece']:.2%}")
        print(f"Next: ltui report {name}, or ltui open {name}")
