"""The whole command on real photographs, beside a plain timm and scikit-learn script."""

import csv
import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import command, measured
from engine.config.recipes import PHOTO_BACKBONE

MODEL = PHOTO_BACKBONE.removeprefix("timm:")
ADDED = 100


def clothing(settings):
    """Time a first run on all but 100 images, and then one on them all."""
    import timm

    from engine.api import Analysis
    from engine.runs import catalog

    folder = Path(settings.source("clothing"))
    if not folder.exists():
        yield "Skipped", "--data has no clothing/ with images.csv and images/"
        return
    with (folder / "images.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if _path(folder, row).exists()]
    rows = [rows[n] for n in np.random.default_rng(0).permutation(len(rows))]
    rows = rows[: settings.scaled(len(rows))]
    fewer, whole = settings.folder / "fewer.csv", settings.folder / "whole.csv"
    _write_list(fewer, rows[:-ADDED], folder)
    _write_list(whole, rows, folder)
    timm.create_model(MODEL, pretrained=True)  # So that neither side is timed downloading.

    first, megabytes = command("run", "--data", fewer)
    again, _ = command("run", "--data", whole)
    theirs, their_megabytes, figures = measured(sys.executable, "-m", __name__, fewer)
    before, after = (Analysis.of_run(catalog.find(path.stem)) for path in (fewer, whole))
    yield (
        f"The whole command on {len(rows) - ADDED:,} images, {before.manifest.config['precision']}",
        f"{first:.0f} s, {theirs / first:.2f}× as fast as the script's {theirs:.0f} s;"
        f" {megabytes:.0f} MB against {their_megabytes:.0f}",
    )
    yield f"Again, with {ADDED} more", f"{again:.1f} s, {first / again:.1f}× as fast as the first"
    yield "Macro-F1 and accuracy of the script", figures.strip()
    for name, analysis in (("ltui", before), (f"ltui with {ADDED} more", after)):
        report = analysis.results()
        yield (
            f"Of {name}: {report.n:,} scored, by {report.group_by}",
            f"{100 * report.shipped.macro_f1:.1f}; {100 * report.shipped.accuracy:.1f}"
            f" ({report.shipped.description})",
        )
    (promise,) = after.report(coverage=0.9)["shipped"]["promises"]
    sets = [promise["figures"][f]["value"] for f in ("coverage", "class_mean_coverage", "set_size")]
    yield "Sets at 0.9: coverage, its class mean, and size", "{:.3f}; {:.3f}; {:.1f}".format(*sets)


def _path(folder, row):
    return folder / "images" / f"{row['image']}.jpg"


def _write_list(path, rows, folder):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"image": _path(folder, row)} for row in rows)


def plain_script(listed):
    """Extract features, cross-validate a head by sender, and fit it on every image."""
    import timm
    import torch
    from PIL import Image
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import accuracy_score, f1_score
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from torchvision import transforms

    with Path(listed).open(newline="") as file:
        rows = list(csv.DictReader(file))
    network = timm.create_model(MODEL, pretrained=True, num_classes=0).eval()
    config = timm.data.resolve_model_data_config(network)
    transform = transforms.Compose(
        [
            transforms.Resize(config["input_size"][1:], transforms.InterpolationMode.BICUBIC),
            transforms.ToTensor(),
            transforms.Normalize(config["mean"], config["std"]),
        ]
    )

    def load(paths):
        return torch.stack([transform(Image.open(path).convert("RGB")) for path in paths])

    loader = torch.utils.data.DataLoader([row["image"] for row in rows], 64, collate_fn=load)
    with torch.no_grad():
        features = torch.cat([network(images) for images in loader]).numpy()
    labels, senders = (np.array([row[name] for row in rows]) for name in ("label", "sender_id"))
    folds = list(GroupKFold(5).split(features, labels, senders))
    head = LogisticRegression(C=0.01, class_weight="balanced", max_iter=1000)
    answers = cross_val_predict(head, features, labels, cv=folds)
    head.fit(features, labels)
    macro_f1 = f1_score(labels, answers, average="macro")
    print(f"{100 * macro_f1:.1f}; {100 * accuracy_score(labels, answers):.1f}")


if __name__ == "__main__":
    plain_script(sys.argv[1])
