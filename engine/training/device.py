"""Where and how precisely the model runs."""

from dataclasses import dataclass
from typing import Literal

import torch

from ..config.options import Config
from ..models.devices import find_device

Precision = Literal["fp32", "bf16", "fp16"]


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: Precision

    def autocast(self, *, exact: bool = False) -> torch.autocast:
        half = torch.float16 if self.precision == "fp16" else torch.bfloat16
        enabled = self.precision != "fp32" and not exact
        return torch.autocast(self.device.type, half, enabled=enabled)


def choose(config: Config) -> Hardware:
    """Find the device and precision that the options ask for, and set the number of threads."""
    device = find_device(config.device).device
    if config.threads:
        torch.set_num_threads(config.threads)
    return Hardware(device, fastest(device) if config.precision == "auto" else config.precision)


def fastest(device: torch.device) -> Precision:
    """The hardware's own half precision. Emulated, one is many times slower than float32."""
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return "bf16"
        # The V100 and the T4 have tensor cores, for fp16 alone.
        return "fp16" if torch.cuda.get_device_capability(device) >= (7, 0) else "fp32"
    return "bf16" if device.type == "cpu" and _cpu_has_bf16() else "fp32"


def _cpu_has_bf16() -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    # torch 2.9 has no public call.
    return bool(torch.cpu._is_avx512_bf16_supported())
