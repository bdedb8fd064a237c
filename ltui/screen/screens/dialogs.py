"""Small questions."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList

from engine.text import printable

T = TypeVar("T")


def plain(text: str) -> Content:
    """Text that is never read as markup."""
    return Content(printable(text))


class Field(Input):
    """Its cursor does not blink, so that an idle screen writes nothing."""

    def on_mount(self) -> None:
        self.cursor_blink = False


class Dialog(ModalScreen[T | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss(None)", "Close")]


class Prompt(Dialog[None]):
    """Asks for a line of text. If `apply` raises ValueError, it says why and asks again."""

    def __init__(self, question: str, apply: Callable[[str], object], value: str = "") -> None:
        super().__init__()
        self._question = question
        self._apply = apply
        self._value = printable(value)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label(plain(self._question))
            yield Field(self._value, compact=True)
            yield Label("enter accepts, esc cancels", classes="remark")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            self._apply(event.value)
        except ValueError as error:
            self.query_one(".remark", Label).add_class("problem").update(plain(str(error)))
        else:
            self.dismiss(None)


class Picker(Dialog[int]):
    """Gives the position of the chosen line."""

    def __init__(self, question: str, options: Sequence[str]) -> None:
        super().__init__()
        self._question, self._options = question, options

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label(plain(self._question))
            yield OptionList(*map(plain, self._options), compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n", "dismiss(False)", "No"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label(plain(self._question))
            yield Label("y yes, n no", classes="remark")
