"""What all tabs share."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from ltui.screen.background import Answer, Background, Question
from ltui.screen.session import Session
from ltui.screen.widgets.bars import Hint
from ltui.screen.widgets.rows import Listing
from ltui.screen.widgets.slider import Slider


class Tab(Listing):
    """One page of a run's screen. Its `sync` draws the session."""

    TITLE: ClassVar[str]
    HINTS: ClassVar[list[Hint]] = []

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._own_work: list[Background[Any, Any]] = []

    def background(
        self, compute: Callable[[Question], Iterator[Answer]]
    ) -> Background[Question, Answer]:
        """Work that only this tab needs, which is dropped when the user looks elsewhere."""
        work = Background(self.session.workers, compute)
        self._own_work.append(work)
        return work

    def take_focus(self) -> None:
        """Focus the slider, from which the tab's own keys reach the tab; or else the tab."""
        slider = next(iter(self.query(Slider)), None)
        self.can_focus = slider is None
        self.screen.set_focus(slider or self)

    def leave(self) -> None:
        for work in self._own_work:
            work.drop()
