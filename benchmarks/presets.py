"""What the presets reach, and in what share of the plain script's time."""

from statistics import mean

from benchmarks.measure import command, events, results_of
from benchmarks.training import REFERENCE_EPOCHS, devices, reference
from engine.config.request import presets
from engine.reporting.sheets import confidence_label, confidence_methods
from engine.runs import catalog


def _seeds(settings, preset, *flags, data=None, seeds=3):
    """The names of finished runs, one per seed, with their mean seconds and their peak MB."""
    data, costs = data or presets()[preset]["data"], {}
    shorter = ["--epochs", 2] if settings.quick and data.startswith("cifar") else []
    for seed in range(1 if settings.quick else seeds):
        name = catalog.free_name(preset)
        options = ["--data", settings.source(data), "--seed", seed, "--name", name]
        costs[name] = command("run", "--preset", preset, *options, *flags, *shorter)
    seconds, megabytes = zip(*costs.values(), strict=True)
    return list(costs), mean(seconds), max(megabytes)


def _by_classifier(names):
    """Each seed's row, with a temperature."""
    reports = [results_of(name) for name in names]
    rows = {}
    for row in (row for report in reports for row in report.rows):
        if row.calibrator == "temperature":
            rows.setdefault(row.method.family.label, []).append(row)
    return rows | {"validation's pick": [report.shipped for report in reports]}


def _picks_by_calibrator(names):
    rows = {}
    for report in (results_of(name) for name in names):
        family = report.shipped.method.family.label
        for row in report.rows:
            if row.method.family.label == family:
                rows.setdefault(row.calibrator, []).append(row)
    return rows


def _percent(rows, key):
    return f"{100 * mean(getattr(row, key) for row in rows):.2f}"


def results(preset, settings, seeds=3):
    names, seconds, megabytes = _seeds(settings, preset, seeds=seeds)
    cost = f"{seconds:.0f} s, {megabytes:.0f} MB"
    if preset.startswith("cifar"):
        images = len(catalog.find(names[0]).outputs().labels("train"))
        theirs = REFERENCE_EPOCHS * images / reference(devices()[0], settings.quick)["training"]
        cost += f"; {theirs / seconds:.1f}× as fast as the script's {theirs / 60:.0f} minutes"
    yield f"`{preset}`", cost
    overhead = max(events(name, "epoch")[-1]["overhead"] for name in names)
    yield "Validation, snapshots and checkpoints, of training time", f"{overhead:.1%}"
    for name, rows in _by_classifier(names).items():
        figures = (_percent(rows, key) for key in ("balanced_accuracy", "few", "ece"))
        yield f"{name}: balanced; few; ECE with T", "; ".join(figures)
    for calibrator, fitted in _picks_by_calibrator(names).items():
        yield f"The pick's ECE, {calibrator}", _percent(fitted, "ece")
    yield "The ECE of chance alone", _percent(rows, "ece_noise_floor")
    yield (
        "Each seed's pick",
        ", ".join(f"{r.method.label} {r.balanced_accuracy:.2%}" for r in rows),
    )


def carry_over(settings):
    """Recipes on data that they were not tuned on."""
    for preset, data, imbalance in (
        ("mnist-lt", "mnist", 10),
        ("mnist-lt", "mnist", 50),
        ("cifar10-lt", "fashion-mnist", 100),
        ("cifar10-lt-best", "fashion-mnist", 100),
    ):
        flags = ["--imbalance", imbalance, *settings.if_quick("--epochs", 1)]
        names, seconds, _ = _seeds(settings, preset, *flags, data=data, seeds=1)
        rows = _by_classifier(names)
        picked = rows["validation's pick"]
        yield (
            f"`{preset}` on {data} at imbalance {imbalance}: joint; pick; its ECE; time",
            f"{_percent(rows['joint'], 'balanced_accuracy')};"
            f" {_percent(picked, 'balanced_accuracy')}; {_percent(picked, 'ece')}; {seconds:.0f} s",
        )


def uncertainty(settings):
    flags = [
        "--preset",
        "cifar10-uncertainty",
        "--data",
        settings.source("cifar10"),
        *settings.if_quick("--epochs", 1),
    ]
    yield "`cifar10-uncertainty`", f"{command('run', *flags, '--name', 'a')[0] / 60:.1f} minutes"
    for row in confidence_methods(results_of("a")):
        figures = (
            row.train_accuracy,
            row.accuracy,
            row.ece,
            row.shifts["rotate90"].ece,
            row.shifts["unknown"].auroc,
        )
        yield (
            f"{confidence_label(row)}: train; test; ECE; ECE rotated; unknown AUROC",
            "; ".join(f"{value:.4f}" for value in figures),
        )
