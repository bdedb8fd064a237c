"""A request that has been accepted, with its data and model at hand."""

from dataclasses import dataclass

from ..config.options import Config
from ..data import shifts, store
from ..data.splits import Splits
from ..geometry import Geometry
from ..models import factory
from . import device


@dataclass(frozen=True)
class Job:
    config: Config
    hardware: device.Hardware
    splits: Splits
    native: Geometry
    model: factory.Model
    read: store.Reader
    trains_head: bool
    trains_backbone: bool

    @property
    def shifts(self) -> list[str]:
        """A trained model is scored on shifts only when asked: each costs another whole pass."""
        named = self.config.shifts
        usual = [shifts.USUAL] * (self.trains_head and shifts.NONE not in named)
        return [name for name in dict.fromkeys([*usual, *named]) if name != shifts.NONE]
