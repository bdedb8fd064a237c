"""A request that has been accepted, with its data and model at hand."""

from dataclasses import dataclass, replace

import numpy as np

from ..config.options import Config
from ..data import shifts, store
from ..data.groups import Kinship
from ..data.splits import Splits
from ..geometry import Geometry
from ..models import factory
from ..types import Ints
from . import device

SHIFTED_SAMPLE = 500
"""Of one pool, this many test images are scored under each shift."""


@dataclass(frozen=True)
class Job:
    config: Config
    hardware: device.Hardware
    splits: Splits
    kinship: Kinship
    native: Geometry
    model: factory.Model
    read: store.Reader
    trains_head: bool
    trains_backbone: bool

    @property
    def scoring_hardware(self) -> device.Hardware:
        """The hardware for scoring: float32 for small networks, so that an export matches them."""
        return self.hardware if self.model.pretrained else replace(self.hardware, precision="fp32")

    @property
    def shifts(self) -> list[str]:
        """The shifts to score. A trained model gets only those asked for, as each costs a pass."""
        names = list(self.config.shifts)
        if self.trains_head and shifts.NONE not in names:
            names.insert(0, shifts.USUAL)
        return [name for name in dict.fromkeys(names) if name != shifts.NONE]

    @property
    def scored_rows(self) -> dict[str, Ints]:
        """The rows of every split and shift."""
        return self.splits.rows | dict.fromkeys(self.shifts, self._shifted_rows)

    @property
    def _shifted_rows(self) -> Ints:
        """The test images that are scored under shifts."""
        rows = self.splits.rows["test"]
        if self.config.benchmark or not (self.splits.pooled and self.trains_head):
            return rows
        # By hash, so that the sample's features are still cached after images are added.
        order = np.argsort(self.kinship.identities[rows], stable=True)
        return np.sort(rows[order[:SHIFTED_SAMPLE]])
