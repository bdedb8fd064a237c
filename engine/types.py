"""Names for the arrays and records that pass between modules."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
"""Images as (count, height, width, channels)."""

Options = dict[str, Any]
"""Some of `Config`'s fields by name, from flags or a file. `to_config` checks them."""

Progress = Callable[[str, int, int], None]
"""Called with (task, done, total) in long loops. It may raise to end the work."""


def silent(task: str, done: int, total: int) -> None:
    """The `Progress` of a caller that shows none."""
