"""Commands about the shipped model: choose, export and predict."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.errors import InputError, lookup
from ltui.commands.common import AsJson, Force, RunName, TrustedModel
from ltui.commands.shipping_flags import changes_of, with_shipping_flags

if TYPE_CHECKING:
    from engine.api import Analysis

app = typer.Typer()


@app.command(epilog="Example: ltui choose mine --classifier logit-adjust --target-recall bear=0.9")
@with_shipping_flags
def choose(
    run: RunName,
    forget: Annotated[
        bool, typer.Option("--forget", help="Drop the saved choice, and ship the pick.")
    ] = False,
    **flags: Any,
) -> None:
    """Keep a method, a goal or promises with a run, for `export` and `predict` to use."""
    from engine import api
    from engine.reporting.summary import summarise
    from engine.text import printable

    analysis = api.open(run)
    if forget and any(value is not None for value in flags.values()):
        raise InputError("--forget takes no other flags; choose again after it")
    analysis = analysis.forget() if forget else analysis.choose(**changes_of(flags))
    if analysis.final:
        analysis.headline()
    for sentence in summarise(*analysis.main_rows(), analysis.scoring.goal, analysis.final):
        print(printable(sentence))


def _shipped(run: str, flags: dict[str, Any]) -> "Analysis":
    """The run under these flags, once the user has been told what it ships."""
    from engine import api
    from ltui.commands.printing import say

    analysis = api.open(run).amended(**changes_of(flags))
    threshold, headline = analysis.fitted.decision.threshold, analysis.headline()
    bar = "" if threshold is None else f" (threshold {threshold:.4f})"
    say(f"Using {headline.description}{bar}: {analysis.shipment.reason}")
    for warning in headline.warnings:
        say(f"{warning}.")
    return analysis


@app.command(epilog="Example: ltui export mine -o corrected.pt2")
@with_shipping_flags
def export(
    run: RunName,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="NAME.pt2, NAME.safetensors or a folder.")
    ],
    model: TrustedModel = None,
    force: Force = False,
    **flags: Any,
) -> None:
    """Write the shipped model, for plain PyTorch."""
    analysis = _shipped(run, flags)
    from engine.export.files import write_export

    card, predictor = analysis.model_card(), analysis.fitted
    for path in write_export(card, predictor, analysis.run, output, force, model):
        print(path)


@app.command(epilog="Example: ltui predict mine new-photos/ --format csv")
@with_shipping_flags
def predict(
    run: RunName,
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")
    ],
    format: Annotated[
        str, typer.Option(metavar="text|csv|json", help="The output's format.")
    ] = "text",
    as_json: AsJson = False,
    device: Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")] = "auto",
    model: TrustedModel = None,
    **flags: Any,
) -> None:
    """Give each image's class and calibrated confidence."""
    from engine.data.sources.folders import image_files
    from engine.reporting.sheets import Sheet
    from engine.text import to_csv
    from ltui.commands.printing import Printer, say

    lookup("format", format, dict.fromkeys(("text", "csv", "json")))
    files = image_files(images)
    analysis = _shipped(run, flags)
    if analysis.card.input != "images":
        raise InputError(
            f"run '{analysis.name}' was imported, so it has no model to run on images; `ltui"
            " export` writes its correction"
        )
    from engine.export.backbones import Backbones
    from engine.export.predict import predict_files
    from engine.models.devices import find_device

    placement = find_device(device)
    if placement.note:
        say(placement.note)
    assert analysis.run
    backbones = Backbones(analysis.run, analysis.shipment.method.inference, model)
    answers = list(predict_files(backbones, analysis.fitted, files, placement.device))
    for answer in answers:
        if answer.error:
            say(f"ltui: cannot read {answer.path}: {answer.error}")
    records = [answer.record() for answer in answers]
    readable = [record for record in records if "error" not in record]
    if not readable:
        raise typer.Exit(2)
    header = list(readable[0])
    if as_json or format == "json":
        print(json.dumps(records))
    elif format == "csv":
        rows = ([_joined(record.get(key)) for key in header] for record in records)
        sys.stdout.write(to_csv([header, *rows]))
    else:
        cells = [
            [f"{v:.4f}" if isinstance(v, float) else str(_joined(v)) for v in record.values()]
            for record in readable
        ]
        Printer().sheets([Sheet("", header, cells, names=2)])


def _joined(value: object) -> object:
    """A set of classes as one cell."""
    return "|".join(value) if isinstance(value, list) else value
