"""Small questions."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Label, OptionList

from engine.analysis.outputs import Outputs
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


def class_prompt(question: str, outputs: Outputs, found: Callable[[int | None], None]) -> Prompt:
    """Asks for part of a class's name. `found` gets its place from the head; None for no text."""

    def apply(text: str) -> None:
        wanted = text.strip().casefold()
        names = [outputs.classes[index].casefold() for index in outputs.head_to_tail]
        places = [place for place, name in enumerate(names) if wanted in name]
        if not places:
            raise ValueError(f"no class has '{text}' in its name")
        found(min(places, key=lambda place: names[place] != wanted) if wanted else None)

    return Prompt(question, apply)


class Picker(Dialog[int]):
    """Offers options of one or more lines, and gives the position of the chosen one."""

    def __init__(self, question: str, options: Sequence[Sequence[str]]) -> None:
        super().__init__()
        self._question, self._options = question, options

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label(plain(self._question))
            options = (Content("\n").join(map(plain, lines)) for lines in self._options)
            yield OptionList(*options, compact=True)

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
