"""The one-line bars at the top and bottom of a screen."""

from collections.abc import Sequence

from ltui.draw.grid import Grid, Span, clip

Hint = tuple[str, str]
"""A key and what it does."""

STATUS_ROLES = {
    "running": "good",
    "queued": "few",
    "finished": "muted",
    "stopped": "few",
    "interrupted": "few",
}
ALWAYS: list[Hint] = [("?", "help"), ("q", "quit")]


def status_role(status: str) -> str:
    return STATUS_ROLES.get(status, "bad")


def title_bar(
    width: int, name: str, about: str = "", state: Span = ("", "muted"), setting: str = ""
) -> Grid:
    grid = Grid(width, 1)
    doing, role = state
    text = clip(doing, max(width - 24, width // 2))
    room = width - len(text) - 3
    x = grid.write(
        0,
        0,
        (" ltui ", "cursor"),
        (" ", "text"),
        (clip(name, max(room - 9 - len(setting), 10)), "title"),
    )
    # The setting outranks the description, which is cut short or left out.
    if (spare := room - x - len(setting) - (2 if setting else 0)) > 10:
        x = grid.put(x, 0, clip(f"  {about}", spare), "muted")
    grid.put(x, 0, clip(f"  {setting}", room - x) if setting else "", "key")
    grid.put_right(width - 1, 0, text, role)
    return grid


def key_bar(width: int, hints: Sequence[Hint]) -> Grid:
    """As many hints as fit, in their order, and always help and quit."""
    shown = list(hints)
    while shown and sum(len(key) + len(text) + 3 for key, text in [*shown, *ALWAYS]) > width + 1:
        shown.pop()
    grid, x = Grid(width, 1), 1
    for key, text in [*shown, *ALWAYS]:
        x = grid.write(x, 0, (key, "key"), (f" {text}  ", "muted"))
    return grid
