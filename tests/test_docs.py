import os
import re
import subprocess
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from torch import nn

from benchmarks.terminal import LTUI
from engine.analysis.calibrators import CALIBRATORS
from engine.api import analyse
from engine.runs import catalog
from engine.sweeps import plan
from tests.helpers import long_tailed, ltui, plain_ece, row, run_report

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_first_run_works_as_typed():
    path = f"{Path(LTUI).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", blocks("first-run.md", "sh")[0]],
        check=True,
        env={**os.environ, "PATH": path},
        capture_output=True,
        timeout=300,
    )
    assert {"first.html", "first.pt2"} <= {file.name for file in Path().iterdir()}


def test_the_lines_that_save_a_pytorch_models_outputs():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Flatten(), nn.Linear(12, 6), nn.ReLU())
    model.fc = nn.Linear(6, 3)
    images, labels = torch.rand(60, 3, 2, 2), torch.arange(60) % 3
    loader = list(zip(images.split(16), labels.split(16), strict=True))
    exec(
        blocks("importing.md", "python")[0],
        {"model": model, **{f"{split}_loader": loader for split in ("train", "val", "test")}},
    )
    ltui("import", "outputs.npz")
    results = run_report(catalog.find("outputs"))
    assert row(results)["nll"] == pytest.approx(
        nn.functional.cross_entropy(model(images), labels).item()
    )
    assert len(results["rows"]) == 42


def test_the_api_example_and_loading_its_model():
    (loading,), (example,) = blocks("export.md", "python"), blocks("python.md", "python")
    made, loaded = {}, {}
    exec(example, made)
    exec(loading, loaded)
    assert loaded["model"](torch.tensor(made["logits"][1]).float())[
        "probabilities"
    ].numpy() == pytest.approx(made["probabilities"], abs=1e-6)
    assert (
        run_report(catalog.find("from-python"))["rows"][0]["ece"] == made["results"].as_trained.ece
    )


def test_the_example_calibrator_reaches_reports_and_exports():
    arrays = long_tailed()
    with patch.dict(CALIBRATORS):
        exec(blocks("architecture.md", "python")[0], {})
        analysis, halved = analyse(arrays), arrays["test_logits"] / 2
        assert row(analysis.report(), "joint", "soft")["ece"] == pytest.approx(
            plain_ece(halved.astype(float), arrays["test_labels"])
        )
        found = analysis.predict(arrays["test_logits"], classifier="joint", calibrator="soft")
    assert found == pytest.approx(torch.tensor(halved).softmax(1).numpy(), abs=1e-6)


def test_the_example_sweep_is_valid():
    Path("s.toml").write_text(blocks("sweeps.md", "toml")[0])
    assert len(plan.read(Path("s.toml"), {}).members) == 12


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]+)#?([\w-]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            text = (page.parent / target).read_text().lower() if anchor else ""
            assert not anchor or f"#-{anchor}\n" in text.replace(" ", "-"), (page, anchor)
