"""GPUs, as torch's own calls describe them."""

import warnings

import pytest
import torch

from engine.config.options import Config
from engine.errors import InputError
from engine.models import devices
from engine.training.device import choose


@pytest.fixture
def gpu(monkeypatch):
    """Make torch report one GPU, whose tensors are on the CPU."""

    def install(capability=(8, 0), *, old_driver=False, has_kernels=True):
        def is_available():
            if old_driver:
                message = "The NVIDIA driver on your system is too old (found version 11040)."
                warnings.warn(f"CUDA initialization: {message} Please update", stacklevel=1)
            return not old_driver

        def ones(size, device):
            if not has_kernels:
                raise RuntimeError("CUDA error: no kernel image is available\nFor debugging...")
            return torch.zeros(size)

        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
        monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        monkeypatch.setattr(torch, "ones", ones)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        for name, call in {
            "is_available": is_available,
            "device_count": lambda: 1,
            "set_device": lambda _: None,
            "get_device_capability": lambda _: capability,
            "is_bf16_supported": lambda including_emulation: capability >= (8, 0),
        }.items():
            monkeypatch.setattr(torch.cuda, name, call)

    for name in ("allow_tf32", "deterministic"):
        monkeypatch.setattr(torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    devices._driver_obstacle.cache_clear()
    yield install
    devices._driver_obstacle.cache_clear()


@pytest.mark.parametrize(
    ("capability", "precision"), [((9, 0), "bf16"), ((7, 5), "fp16"), ((6, 1), "fp32")]
)
def test_each_gpu_gets_the_precision_that_it_has(gpu, capability, precision):
    gpu(capability)
    hardware = choose(Config())
    assert (hardware.device.type, hardware.precision) == ("cuda", precision)


def test_fp32_is_not_tf32(gpu):
    gpu()
    torch.backends.cudnn.allow_tf32 = True
    choose(Config(precision="fp32"))
    assert torch.backends.cudnn.conv.fp32_precision != "tf32"
    assert not torch.backends.cuda.matmul.allow_tf32


@pytest.mark.filterwarnings("ignore:CUDA initialization")
@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"old_driver": True}, "driver on your system is too old"),
        ({"has_kernels": False}, "kernel"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_never_passed_over_in_silence(
    gpu, monkeypatch, fault, reason
):
    gpu(**fault)
    placement = devices.find_device("auto")
    assert placement.device.type == "cpu"
    assert reason in placement.note
    with pytest.raises(InputError, match=reason):
        devices.find_device("cuda")
    monkeypatch.setenv("LTUI_GPUS", "1")
    with pytest.raises(InputError, match=reason):
        devices.find_device("auto")
    assert devices.find_device("cpu").note is None


def test_a_machine_without_a_gpu_needs_no_word(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.find_device("auto") == devices.Placement(torch.device("cpu"))
    with pytest.raises(InputError, match="choose from: auto, cpu"):
        devices.find_device("cuda")
