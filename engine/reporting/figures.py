"""Figures as text."""

from collections.abc import Iterable


def percent(value: float | None, digits: int = 1) -> str:
    return "n/a" if value is None else f"{100 * value:.{digits}f}"


def number(value: float | None, spec: str = ".3f") -> str:
    return "n/a" if value is None else format(value, spec)


def span(interval: Iterable[float] | None) -> str:
    """An interval, in percent."""
    return "n/a" if interval is None else "–".join(map(percent, interval))


def signed_span(interval: Iterable[float]) -> str:
    """The interval of a change, in points."""
    return " to ".join(f"{100 * end:+.1f}" for end in interval)
