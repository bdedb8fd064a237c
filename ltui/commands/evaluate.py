"""The eval command."""

import os
from typing import Annotated, Any

import typer

from engine.errors import InputError
from ltui.commands.common import Ascii, Headless, NewName, with_run_options

app = typer.Typer()


EVAL_OPTIONS = [
    "goal", "mix",
    "path_column", "label_column", "images", "checkpoint", "checkpoint_key",
    "classes", "subset", "train_counts", "group_by", "groups", "limit", "image_size", "crop",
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
    from engine.runs.records import Published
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
        published = {on: Published(**figures) for on, figures in evaluation.published.items()}
        writer = control.create(free, "evaluated", evaluation.request, published or None)
        if not several:
            return follow.see_through(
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
