"""Files that torch saved load with their harmless extras, and never run code."""

import datetime
from argparse import Namespace
from collections import defaultdict
from fractions import Fraction
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
import torch

from engine.errors import InputError
from engine.tensor_files import load_tensors

FILE = Path("w.pt")


def round_trip(value, **options):
    torch.save({"weight": torch.ones(2), "extra": value}, FILE, **options)
    content = load_tensors(FILE)
    assert content["weight"].tolist() == [1, 1]
    return content["extra"]


class Call:
    """Pickles as a call of a function."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    "value",
    [
        [
            np.float64(0.95),
            np.float32(0.5),
            np.int64(3),
            np.bool_(True),
            np.str_("猫"),
            np.str_(""),
        ],
        Namespace(lr=np.float64(0.1)),
        torch.__version__,
        defaultdict(list, loss=[1.0, 0.5]),
        [datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC), datetime.timedelta(3)],
    ],
)
def test_harmless_extras_keep_their_values(value, zipped):
    assert round_trip(value, _use_new_zipfile_serialization=zipped) == value


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3),
        np.arange(6, dtype=">i4").reshape(2, 3).T,
        np.array(["cat", "heron"]),
        np.array([["cat", 1], [None, 2.0]], object).T,
        np.zeros((0, 3)),
        np.array(7),
    ],
)
def test_numpy_arrays_keep_their_values(array):
    found = round_trip(array)
    assert (found.shape, found.tolist()) == (array.shape, array.tolist())


def test_paths_of_any_system_become_text():
    assert round_trip([Path("/data/val"), PureWindowsPath("data/val")]) == ["/data/val", "data/val"]


def test_numpy_1s_names_are_known():
    torch.save({"score": np.float64(0.5)}, FILE, _use_new_zipfile_serialization=False)
    FILE.write_bytes(FILE.read_bytes().replace(b"numpy._core.", b"numpy.core."))
    assert load_tensors(FILE) == {"score": 0.5}


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (Fraction(1, 3), r"fractions\.Fraction"),
        (torch.nn.Linear(1, 1), r"torch\.nn\.modules\.linear\.Linear"),
        (Call(open, ("ran", "w")), r"io\.open"),
    ],
)
def test_any_other_object_is_named_with_the_line_that_saves_plain_weights(value, name):
    with pytest.raises(InputError, match=rf"{name}.*torch\.save\(model\.state_dict\(\)"):
        round_trip(value)
    assert not Path("ran").exists()


def test_numpys_own_constructor_is_never_called():
    assert round_trip(Call(np.ndarray, ((1,), "O", bytes(8)))).dtype != object


@pytest.mark.filterwarnings("ignore")
def test_each_kind_of_unreadable_file_gets_its_own_cause():
    def refusal(path=FILE):
        with pytest.raises(InputError) as caught:
            load_tensors(path)
        return str(caught.value)

    assert "No such file" in refusal()
    torch.jit.script(torch.nn.Linear(1, 1)).save(FILE)
    assert "TorchScript" in refusal()
    torch.save({"a": torch.ones(1)}, FILE, pickle_protocol=5)
    assert "default pickle protocol" in refusal()
    FILE.write_bytes(FILE.read_bytes()[:200])
    assert "cut short" in refusal()
    assert "as safetensors" in refusal(FILE.rename("w.safetensors"))
