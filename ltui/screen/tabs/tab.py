"""What all tabs share."""

from typing import ClassVar, Generic, TypeVar

from ltui.screen.session import Session
from ltui.screen.widgets.bars import Hint
from ltui.screen.widgets.rows import Listing
from ltui.screen.widgets.slider import Slider

Question = TypeVar("Question")


class Tab(Listing):
    HINTS: ClassVar[list[Hint]] = []

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    def take_focus(self) -> None:
        """The slider has it, and the tab's own keys reach the tab from there."""
        slider = next(iter(self.query(Slider)), None)
        self.can_focus = slider is None
        self.screen.set_focus(slider or self)

    def leave(self) -> None:
        """Stop any work that only this tab needs."""


class ComputingTab(Tab, Generic[Question]):
    """A tab with long work of its own, which is dropped when the user looks elsewhere."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._lane = session.new_lane()
        self._asked: Question | None = None

    def leave(self) -> None:
        if self._lane.busy:
            self._asked = None
            self._lane.cancel()
