"""A form that starts a run, and shows the command that would."""

import shlex
from pathlib import Path
from typing import ClassVar, get_args

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.suggester import SuggestFromList
from textual.widgets import Button, Input, Label, Select

from engine.config.recipes import PHOTO_BACKBONE
from engine.config.request import OPTIONS, presets
from engine.errors import InputError
from engine.runs.folder import Run
from ltui.screen.child import run_ltui
from ltui.screen.screens.dialogs import Dialog, Field, plain

SUGGESTIONS = {
    "data": ["digits", "mnist", "fashion-mnist", "cifar10", "cifar100"],
    "model": ["fastnet", "resnet32", "resnet18", "resnet50", "plain-cnn", PHOTO_BACKBONE],
}
EXAMPLES = {
    "data": "a name or a path",
    "imbalance": "such as 100",
    "model": "fastnet, resnet32, timm:NAME…",
    "epochs": "the recipe's",
    "name": "automatic",
}


class NewRunScreen(Dialog[Run]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "start", "Start the run")]
    FIELDS = ("preset", "data", "imbalance", "model", "sampler", "epochs", "name")

    def compose(self) -> ComposeResult:
        choices = {"preset": list(presets()), "sampler": list(get_args(OPTIONS["sampler"].type))}
        with Vertical(classes="dialog"):
            yield Label("New run", classes="heading")
            for name in self.FIELDS:
                with Horizontal(classes="field"):
                    yield Label(name)
                    if name in choices:
                        yield Select.from_values(
                            choices[name],
                            prompt="none" if name == "preset" else "the recipe's",
                            id=name,
                            compact=True,
                        )
                    else:
                        yield Field(
                            placeholder=EXAMPLES[name],
                            suggester=SuggestFromList(SUGGESTIONS.get(name, [])),
                            id=name,
                            compact=True,
                        )
            yield Label(id="command")
            yield Button("Start", variant="primary", compact=True)
            yield Label("tab moves, enter starts, esc cancels", classes="remark")

    def on_mount(self) -> None:
        self.show_command()

    def on_descendant_focus(self) -> None:
        for row in self.query(".field"):
            row.query_children(Label).set_class(row.has_focus_within, "current")

    def arguments(self) -> list[str]:
        values = {name: getattr(self.query_one(f"#{name}"), "value") for name in self.FIELDS}  # noqa: B009
        return [
            "run",
            *(
                f"--{name}={value.strip()}"
                for name, value in values.items()
                if isinstance(value, str) and value.strip()
            ),
        ]

    def show_command(self) -> None:
        words = [word for argument in self.arguments() for word in argument.split("=", 1)]
        self.query_one("#command", Label).update(plain(f"$ {shlex.join(['ltui', *words])}"))

    on_input_changed = on_select_changed = show_command

    def action_start(self) -> None:
        if not self.query_one(Button).disabled:
            self.query_one(Button).disabled = True
            self.query_one(".remark", Label).remove_class("problem").update("Reading the data…")
            self.run_worker(self._start())

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.action_start()

    def on_button_pressed(self) -> None:
        self.action_start()

    async def _start(self) -> None:
        try:
            folder = (await run_ltui(*self.arguments(), "--detach"))[-1]
        except InputError as error:
            self.query_one(".remark", Label).add_class("problem").update(plain(str(error)))
            self.query_one(Button).disabled = False
        else:
            self.dismiss(Run(Path(folder)))
