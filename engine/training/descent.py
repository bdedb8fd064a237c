"""One step from a loss, at any precision."""

import torch
from torch import Tensor

from .device import Hardware
from .optimizer import Optimizer

FIRST_SCALE = 2.0**10
"""torch's 2¹⁶ overflows at first, and a short run cannot spare the steps that this skips."""


class Descent:
    """An optimiser as torch's `GradScaler` takes one, which keeps fp16's gradients from vanishing.

    At other precisions the scaler does nothing.
    """

    def __init__(self, optimizer: Optimizer, hardware: Hardware) -> None:
        self._parameters = list(optimizer.parameters.values())
        self.param_groups, self.step = [{"params": self._parameters}], optimizer.step
        self._scaler = torch.GradScaler(
            hardware.device.type, FIRST_SCALE, enabled=hardware.precision == "fp16"
        )

    def lower(self, loss: Tensor, share: float) -> None:
        """Step at a share of the peak learning rate, unless a scaled gradient overflows."""
        self._scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        self._scaler.step(self, share)  # type: ignore[arg-type]
        self._scaler.update()
        # A step that was skipped has not cleared them.
        for parameter in self._parameters:
            parameter.grad = None
