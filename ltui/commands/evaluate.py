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
                "timm:NAME, torchvision:NAME, hf:NAME, clip:ARCH/WEIGHTS or package.module:factory;"
                " or run:NAME, for the model that a run ships. Repeat it to compare."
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
    from engine.runs import catalog, control
    from engine.runs.records import Published
    from ltui.commands import follow, inspect
    from ltui.commands.printing import say

    models = _located(model or [], has_checkpoint=bool(options["checkpoint"]))
    evaluations = plan(preset, list(models), data, options)
    several = len(evaluations) > 1
    names = [
        name if name and not several else catalog.free_name("-".join(filter(None, [name, e.stem])))
        for e in evaluations
    ]
    done, status = [], 0
    for evaluation, run_name in zip(evaluations, names, strict=True):
        free = catalog.free_name(run_name) if several else run_name
        published = {on: Published(**figures) for on, figures in evaluation.published.items()}
        directory = models.get(evaluation.request["model"])
        writer = control.create(free, "evaluated", evaluation.request, published or None, directory)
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


def _located(models: list[str], *, has_checkpoint: bool) -> dict[str, str]:
    """Find each model's directory, for its code, and name each run by its folder.

    A run from elsewhere may import its package.module:factory only if that is named beside it.
    """
    from engine.config.evaluations import RUN_PREFIX, earlier_run
    from engine.models.names import is_factory, trust
    from engine.runs import catalog

    located, permissions = {}, set()
    for model in models:
        if (name := earlier_run({"model": model})) is None:
            trust(model, os.getcwd())
            located[model] = os.getcwd()
            continue
        run = catalog.find(name)
        if run.data().input != "images":
            raise InputError(f"run '{run.name}' was imported, so it has no model to run on images")
        manifest = run.manifest()
        own, directory = manifest.config.get("model", ""), manifest.directory
        if is_factory(own) and own in models and not has_checkpoint:
            permissions.add(own)
            directory = os.getcwd()
        located[f"{RUN_PREFIX}{run.path}"] = directory
    return {model: where for model, where in located.items() if model not in permissions}
