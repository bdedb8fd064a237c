"""Commands that take the corrected model away: export and predict."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.analysis.calibrators import CALIBRATORS
from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.outputs import INFERENCES, Outputs
from engine.errors import InputError, lookup
from engine.types import Json
from ltui.commands.common import AsJson, Force, Mix, RunName, TrustedModel, choice, with_flags

if TYPE_CHECKING:
    from engine.reporting.selection import Selected
    from engine.runs.folder import Run

app = typer.Typer()

PANEL: Json = {
    "rich_help_panel": "Method (by default your saved choice, or else validation's pick)"
}
with_method_flags = with_flags(
    {
        "classifier": Annotated[str | None, choice("The classifier.", CLASSIFIERS, **PANEL)],
        "calibrator": Annotated[str | None, choice("The calibrator.", CALIBRATORS, **PANEL)],
        "inference": Annotated[str | None, choice("One pass, or several.", INFERENCES, **PANEL)],
        "tau": Annotated[float | None, typer.Option(help="The classifier's τ.", **PANEL)],
        "target_accuracy": Annotated[
            float | None,
            typer.Option(
                help="Add the confidence threshold that gives this accuracy on validation.", **PANEL
            ),
        ],
        "mix": Mix,
    }
)


def _select(
    name: str, options: Json, shown: str | None = None
) -> tuple["Run", Outputs, "Selected"]:
    from engine.analysis.evaluation import Evaluator, Scoring
    from engine.reporting.saved import describe, usable_choice
    from engine.reporting.selection import select
    from engine.runs import catalog
    from engine.runs.folder import Choice
    from ltui.commands.printing import say

    changes = dict(options)
    mix, target = changes.pop("mix"), changes.pop("target_accuracy")
    run = catalog.find(name)
    outputs, status = run.outputs(live=False), run.state()["status"]
    if not outputs.splits:
        raise InputError(f"run '{run.name}' has no finished model; it is {status}")
    saved = Choice.from_json(json.loads(shown)) if shown else run.choice()
    mix = mix or (saved.mix if saved else Scoring.mix)
    evaluator = Evaluator(
        outputs,
        Scoring(mix=mix, target_accuracy=Scoring.target_accuracy if target is None else target),
    )
    selected = select(
        evaluator,
        saved if shown else usable_choice(run, evaluator),
        changes,
        want_threshold=target is not None,
    )
    threshold = "" if selected.threshold is None else f", threshold {selected.threshold:.4f}"
    say(f"Using {describe(selected.settled)}{threshold}: {selected.chosen_by}")
    return run, outputs, selected


@app.command(epilog="Example: ltui export mine -o corrected.pt2")
@with_method_flags
def export(
    run: RunName,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="NAME.pt2, NAME.safetensors or a folder.")
    ],
    model: TrustedModel = None,
    force: Force = False,
    shown: Annotated[str | None, typer.Option(hidden=True, help="The screen's choice.")] = None,
    **options: Any,
) -> None:
    """Write the corrected model, with τ and T folded in, for plain PyTorch."""
    found, outputs, selected = _select(run, options, shown)
    from engine.export import corrected, files

    built = corrected.for_run(found, outputs, selected, model)
    for path in files.write(
        built, outputs, selected, output, files.provenance(found), overwrite=force
    ):
        print(path)


@app.command(epilog="Example: ltui predict mine new-photos/ --format csv")
@with_method_flags
def predict(
    run: RunName,
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Image files, or folders of them.")
    ],
    format: Annotated[
        str, typer.Option(metavar="text|csv|json", help="The output's format.")
    ] = "text",
    as_json: AsJson = False,
    model: TrustedModel = None,
    **options: Any,
) -> None:
    """Give each image's class and calibrated confidence."""
    from engine.data.sources.folders import image_files
    from engine.reporting.sheets import Sheet
    from engine.text import to_csv
    from ltui.commands.printing import Printer, say

    lookup("format", format, dict.fromkeys(("text", "csv", "json")))
    files = image_files(images)
    found, outputs, selected = _select(run, options)
    if found.data()["input"] != "images":
        raise InputError(
            f"run '{found.name}' was imported, so it has no model to run on images; `ltui export`"
            " writes its correction"
        )
    from engine.export.corrected import for_run
    from engine.export.predict import predict_files

    records = list(
        predict_files(
            for_run(found, outputs, selected, model), files, outputs.classes, selected.threshold
        )
    )
    answers = [record for record in records if "error" not in record]
    for record in records:
        if "error" in record:
            say(f"ltui: cannot read {record['path']}: {record['error']}")
    if not answers:
        raise typer.Exit(2)
    header = list(answers[0])
    if as_json or format == "json":
        print(json.dumps(records))
    elif format == "csv":
        sys.stdout.write(
            to_csv([header, *([record.get(key) for key in header] for record in records)])
        )
    else:
        cells = [
            [f"{v:.4f}" if isinstance(v, float) else str(v) for v in answer.values()]
            for answer in answers
        ]
        Printer().sheets([Sheet("", header, cells, names=2)])
