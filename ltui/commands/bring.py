"""Commands that make a run from a model trained elsewhere: import and eval."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from engine.errors import InputError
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
    from engine.importing import arrays, files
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
    run, worker = files.save(imported, name, str(file))
    for line in files.summary(imported):
        say(line)
    del given, imported
    if worker or (has_terminal() and not headless):
        follow.attend(run, worker, headless=headless, ascii_only=ascii_only)
    else:
        figures, name = run.manifest()["headline"], quoted(run)
        print(f"As given: balanced accuracy {figures['joint']:.2%}, ECE {figures['joint_ece']:.2%}")
        print(f"Next: ltui report {name}, or ltui open {name}")


EVAL_OPTIONS = [
    "checkpoint", "classes", "subset", "train_counts", "groups", "limit", "image_size", "crop",
    "interpolation", "mean", "std", "shifts", "device", "precision", "threads",
]  # fmt: skip


@app.command("eval", epilog="Example: ltui eval --model timm:resnet50.a1_in1k --data imagenet/val")
@with_run_options(EVAL_OPTIONS)
def eval_(
    data: Annotated[
        list[str], typer.Option(metavar="PATH", help="Labelled images. Repeat it for several sets.")
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TEXT",
            help=(
                "timm:NAME, torchvision:NAME, hf:NAME, clip:ARCH/WEIGHTS or package.module:factory."
                " Repeat it to compare."
            ),
        ),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="beyond-accuracy: the four models of Vishniakov et al.")
    ] = None,
    name: NewName = None,
    headless: Headless = False,
    ascii_only: Ascii = False,
    **options: Any,
) -> None:
    """Make a run from a trained or pretrained model, without training it."""
    from engine.config.evaluations import plan
    from engine.models.names import trust
    from engine.runs import catalog, control
    from ltui.commands import follow, inspect
    from ltui.commands.printing import say

    evaluations = plan(preset, model or [], data, options)
    several = len(evaluations) > 1
    names = [
        name if name and not several else catalog.free_name("-".join(filter(None, [name, e.stem])))
        for e in evaluations
    ]
    done, status = [], 0
    for evaluation, run_name in zip(evaluations, names, strict=True):
        trust(evaluation.request["model"], os.getcwd())
        free = catalog.free_name(run_name) if several else run_name
        writer = control.create(
            free, "evaluated", evaluation.request, published=evaluation.published
        )
        if not several:
            return follow.attend(
                writer.run, control.launch(writer), headless=headless, ascii_only=ascii_only
            )
        say(f"Run {free}")
        try:
            follow.follow(writer.run, control.launch(writer))
            done.append(str(writer.run.path))
        except InputError as error:
            say(f"ltui: {error}")
            status = 2
        except typer.Exit as ending:
            if ending.exit_code != 1:
                raise
            status = status or 1
    if done:
        inspect.compare(done, ascii_only=ascii_only)
    raise typer.Exit(status)
