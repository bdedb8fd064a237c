"""Where and how precisely the model runs."""

import os
from dataclasses import dataclass
from typing import Literal

import torch

from ..config.options import Config
from ..errors import unknown


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool

    def autocast(self, *, exact: bool = False) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bf16 and not exact)

    @property
    def precision(self) -> Literal["bf16", "fp32"]:
        return "bf16" if self.bf16 else "fp32"


def choose(config: Config) -> Hardware:
    gpus = (
        [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        if torch.cuda.is_available()
        else []
    )
    present = ["cuda", *gpus] if gpus else []
    if torch.backends.mps.is_available():
        present.append("mps")
    present.append("cpu")
    if config.device not in ("auto", *present):
        raise unknown("device on this machine", config.device, ["auto", *present])
    device = torch.device(present[0] if config.device == "auto" else config.device)
    if config.threads:
        torch.set_num_threads(config.threads)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.backends.cudnn.deterministic = True
    return Hardware(
        device, _has_bf16(device) if config.precision == "auto" else config.precision == "bf16"
    )


def _has_bf16(device: torch.device) -> bool:
    """Whether the hardware has bf16. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type != "cpu":
        return False
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    # torch 2.9 has no public call.
    return bool(torch.cpu._is_avx512_bf16_supported())
