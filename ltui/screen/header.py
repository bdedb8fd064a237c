"""The three lines above a run's tabs: the run and the view, what is shipped, and the tabs."""

from collections.abc import Sequence

from rich.cells import cell_len

from engine.analysis.method import AS_TRAINED
from engine.analysis.tally import GOAL_NAMES
from engine.reporting.figures import percent
from ltui.draw.grid import Grid, Span, clip
from ltui.screen.figures import View
from ltui.screen.session import Session
from ltui.screen.widgets.bars import status_role, title_bar
from ltui.status import activity, subject

TABS_LINE = 2
ROOMY = 90
"""The width from which tabs stand further apart."""


def draw_header(session: Session, titles: Sequence[str], current: int, width: int) -> Grid:
    grid, view, state = Grid(width, 3), session.view, session.watcher.state
    doing: str = state.status
    if doing == "running":
        doing = activity(session.watcher.history) or "starting"
    status = (f"● {doing}", status_role(state.status))
    grid.paste(0, 0, title_bar(width, session.run.name, subject(state), status, _setting(view)))
    grid.write(1, 1, *_shipped(session, width - 2))
    for index, (title, start) in enumerate(zip(titles, tab_starts(titles, width), strict=False)):
        if index == current:
            grid.put(start, TABS_LINE, f" {index + 1} {title} ", "cursor")
        else:
            grid.write(start + 1, TABS_LINE, (f"{index + 1} ", "key"), (title, "muted"))
    if view and view.split == view.outputs.test_split != view.outputs.fit_split:
        grid.put_right(width, TABS_LINE, " TEST ", "alert")
    elif view:
        grid.put_right(
            width - 1, TABS_LINE, "folds" if view.cross_validated else view.split, "muted"
        )
    return grid


def tab_starts(titles: Sequence[str], width: int) -> list[int]:
    """The column at which each tab's title starts, and that after the last."""
    starts, padding = [0], 4 if width >= ROOMY else 3
    for title in titles:
        starts.append(starts[-1] + len(title) + padding)
    return starts


def _setting(view: View | None) -> str:
    """The method on screen."""
    if not view:
        return ""
    text, mix = view.method.label, view.evaluator.scoring.mix
    if str(view.method) == str(AS_TRAINED):
        text = f"{text}: as trained" if view.has_tau else "as trained"
    return text if mix == "split" else f"{text}, mix {clip(mix, 12)}"


def _shipped(session: Session, width: int) -> list[Span]:
    """What `export` writes and its figures; then, as far as there is room, who chose it."""
    headline, analysis = session.shipped.current, session.watcher.analysis
    if not headline:
        known = analysis and analysis.final
        waits = session.watcher.state.active and not known
        return [
            ("ships ", "muted"),
            ("when training ends" if waits else "…" if known else "nothing", "muted"),
        ]
    goal = GOAL_NAMES[headline.goal].removesuffix(" accuracy")
    source = "earlier run" if analysis and analysis.manifest.config.get("final") else headline.split
    figures = f"  {source}: {goal} {percent(headline.score)}, ECE {percent(headline.ece, 2)}"
    remark: Span = ("  ✓ on screen", "good") if session.shows_shipped() else ("  K keeps", "key")
    if headline.warnings:
        outdated = any(warning.startswith("Choose again") for warning in headline.warnings)
        remark = ("  ! keep again", "bad") if outdated else ("  ! worse than p", "bad")
    remark_text, _ = remark
    room = width - len("ships ") - cell_len(figures + remark_text)
    name = clip(headline.description, max(room, 10))
    origin = " (the pick)" if headline.origin == "pick" else " (your choice)"
    fitting = origin if cell_len(name + origin) <= room else ""
    return [("ships ", "muted"), (name, "title"), (fitting + figures, "muted"), remark]
