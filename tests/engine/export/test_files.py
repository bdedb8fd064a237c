"""An export replaces only what it may, and runs on any device."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file
from torch.export.passes import move_to_device_pass

from engine.api import Analysis, analyse
from engine.errors import InputError
from tests.engine.training.in_process import started
from tests.helpers import long_tailed

pytestmark = pytest.mark.filterwarnings("ignore:This is clearly worse")


@pytest.mark.parametrize(
    ("output", "theirs"),
    [("best.pt2", "best.safetensors"), (".", "head.safetensors"), (".", "model.pt2")],
)
def test_force_spares_a_file_that_the_user_did_not_name(output, theirs):
    save_file({"weight": torch.ones(1)}, theirs)
    before = Path(theirs).read_bytes()
    with pytest.raises(InputError, match=f"{theirs} exists and is no export"):
        analyse(long_tailed()).export(output, overwrite=True, classifier="joint")
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


@pytest.mark.parametrize("output", ["best.pt2", "folder"])
def test_force_replaces_an_earlier_export_all_of_which_the_refusal_names(output):
    analysis = analyse(long_tailed())
    program, layer = analysis.export(output, classifier="joint")
    before = layer.read_bytes()
    with pytest.raises(InputError, match=f"{program} and {layer} exist"):
        analysis.export(output, classifier="tau-norm")
    analysis.export(output, classifier="tau-norm", overwrite=True)
    assert layer.read_bytes() != before


def test_a_program_runs_on_another_device():
    run = started(epochs=2, widths="8,8", shifts="none", dropout=0.1, mc_passes=2)
    Analysis.of_run(run).export("m.pt2", inference="mc-dropout", calibrator="isotonic", review=0.3)
    images = torch.rand(3, 1, 8, 8, device="meta")
    by_pass = move_to_device_pass(torch.export.load("m.pt2"), "meta").module()
    for model in (by_pass, torch.export.load("m.pt2").module().to("meta")):
        found = model(images)
        assert {tensor.device.type for tensor in found.values()} == {"meta"}
        assert found["probabilities"].dtype == torch.float32
    # The meta device passes any assertion of a device, which a GPU would not.
    assert "cpu" not in torch.export.load("m.pt2").graph_module.code
