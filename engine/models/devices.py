"""Choosing the device that runs a model, and saying why a GPU that is there cannot."""

import os
import warnings
from dataclasses import dataclass
from functools import cache

import torch

from ..errors import InputError, first_line, unknown
from ..gpus import GPU_WANTED, visible_gpus


@dataclass(frozen=True)
class Placement:
    device: torch.device
    note: str | None = None
    """Why it is not the machine's GPU."""


def find_device(name: str) -> Placement:
    """Find and set up auto, cpu, mps, cuda or cuda:N."""
    others = ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    if name in others:
        return Placement(torch.device(name))
    obstacle = _driver_obstacle()
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if obstacle or not torch.cuda.is_available():
        gpus = []
    present = ["auto", "cuda", *gpus, *others] if gpus else ["auto", *others]
    if name not in present and not (obstacle and name.startswith("cuda")):
        raise unknown("device on this machine", name, present)
    if gpus:
        device = torch.device("cuda" if name == "auto" else name)
        if not (obstacle := _kernel_obstacle(device)):
            _set_up(device)
            return Placement(device)
    if not obstacle:
        return Placement(torch.device(others[0]))
    problem = (
        f"PyTorch {torch.__version__} cannot use the GPU: {obstacle}. pytorch.org/get-started has"
        " builds for other GPUs and drivers"
    )
    if name != "auto" or _job_has_gpu():
        raise InputError(f"{problem}; or pass --device cpu")
    return Placement(torch.device("cpu"), f"Running on the CPU. {problem}")


def _job_has_gpu() -> bool:
    """Whether this is a Slurm job that was given a GPU, by ltui's --gpus or the user's script."""
    allotted = any(os.environ.get(name) for name in ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS"))
    return allotted or os.environ.get(GPU_WANTED, "0") != "0"


@cache
def _driver_obstacle() -> str | None:
    """Why torch sees no GPU where there is one. Of an old driver it only warns, and only once."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if available or not (_job_has_gpu() or visible_gpus()):
        return None
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        return "it is a build without CUDA"
    return str(warned[0].message).split(". ")[0] if warned else "it finds no working driver"


def _kernel_obstacle(device: torch.device) -> str | None:
    """Why a GPU runs nothing. One that the build has no code for still counts as available."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except RuntimeError as error:
        return first_line(error)
    return None


def _set_up(device: torch.device) -> None:
    torch.cuda.set_device(device.index or 0)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.deterministic = True
    # From Ampere on, float32 convolutions otherwise keep only 10 bits of each input's mantissa.
    torch.backends.cudnn.allow_tf32 = False
