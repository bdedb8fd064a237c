"""ltui from Python, and its terminal: `analyse` takes arrays, and `open` a saved run.

The names load at their first use, so that the `ltui` command starts fast.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.api import Analysis, Decided, InputError, Predictor, analyse, open

__all__ = ["Analysis", "Decided", "InputError", "Predictor", "analyse", "open"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'ltui' has no attribute '{name}'")
    return getattr(import_module("ltui._engine.api"), name)


def __dir__() -> list[str]:
    return __all__
