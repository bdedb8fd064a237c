"""ltui from Python. The screen and the commands go through the same `Analysis`."""

from ..analysis.decision import Decided
from ..analysis.predictor import Predictor
from ..errors import InputError
from .analysis import Analysis
from .opening import analyse, open

__all__ = ["Analysis", "Decided", "InputError", "Predictor", "analyse", "open"]
