"""The one error that users are meant to see."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """Bad input. The message is one line that names the cause."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """'a, b, c', cut short after `most` items."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def unknown(kind: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`."""
    valid = list(choices)
    close = get_close_matches(name, valid, n=1)
    hint = f" (did you mean '{close[0]}'?)" if close else ""
    return InputError(f"unknown {kind} '{name}'{hint}; choose from: {listing(valid, 60) or 'none'}")


def lookup(kind: str, name: str, table: Mapping[str, T]) -> T:
    if name not in table:
        raise unknown(kind, name, table)
    return table[name]


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def cause(error: BaseException) -> str:
    """The system's words for an error, such as 'No space left on device', or else a library's."""
    return getattr(error, "strerror", None) or first_line(error)


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed. Only for CUDA does torch have a class for that."""
    signs = r"out of memory|allocate memory|ALLOC_FAILED|bad_alloc|failed to map segment"
    if isinstance(error, RuntimeError | OSError | ImportError):
        return bool(re.search(signs, str(error)))
    return isinstance(error, MemoryError)


def missing_extra(module: str, extra: str) -> InputError:
    # This environment's pip already has ltui, so it fetches only what the extra adds.
    pip = shlex.join([sys.executable, "-m", "pip"])
    return InputError(f"this needs {module}; run: {pip} install 'longtail-tui[{extra}]'")
