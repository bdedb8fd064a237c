"""Help: the keys of the screen underneath, and what the words mean."""

from collections.abc import Mapping
from textwrap import wrap
from typing import Any, ClassVar

from textual.binding import ActiveBinding, Binding, BindingType
from textual.screen import Screen

from engine.analysis.calibrators import CALIBRATORS
from engine.analysis.classifiers import CLASSIFIERS
from engine.analysis.outputs import INFERENCES
from ltui.draw.grid import Grid, stacked
from ltui.screen.base import app_of
from ltui.screen.screens.page import Page

WORDS = {
    "τ": (
        "How hard to correct for imbalance. Training favours frequent classes; at 0 that is left"
        " alone, and higher values hand more of the predictions to rare ones."
    ),
    "recall, precision": (
        "Of a class's images, the share that is found; and of the answers that name it, the share"
        " that is right. Favouring a class raises the first and lowers the second. F1 is high only"
        " where both are."
    ),
    "goal": (
        "What τ and the pick maximise. Macro-F1 is the mean F1 of the classes, and balanced"
        " accuracy their mean recall, so that a rare class counts as much as a frequent one. Plain"
        " accuracy counts every image equally."
    ),
    "shipped": (
        "What `ltui export` and `ltui predict` use: your choice, which K keeps, or else the pick."
        " Looking changes nothing."
    ),
    "many, medium, few": (
        "Classes grouped by their number of training images. Head means frequent, tail means rare."
    ),
    "ECE": (
        "Expected calibration error: how far, on average, confidence is from accuracy. Of the"
        " answers given with 80% confidence, 80% should be right. The floor is what a perfect model"
        " would show by chance."
    ),
    "reliability": (
        "Accuracy for each level of confidence. Bars should reach the diagonal. Shading above a bar"
        " is over-confidence, an orange top is under-confidence, and grey bars have too few samples"
        " to tell. The row n has the counts."
    ),
    "NLL, Brier": "Scores of the whole probability vector; lower is better.",
    "AUROC, FPR95": (
        "How well a score tells known classes from unknown ones (50 is chance), and how many"
        " unknown inputs pass when 95% of known ones do."
    ),
    "promise": (
        "A target that fresh images from the same source will meet in at least 9 of 10 cases. One"
        " that validation is too small for is refused."
    ),
    "val, test": (
        "Choose on validation, and look at test only to check. A choice is kept with the split"
        " that was showing."
    ),
}


def described_keys(screen: Screen[Any]) -> list[tuple[str, ActiveBinding]]:
    """Each action that the screen offers now, with all its keys."""
    actions: dict[str, tuple[list[str], ActiveBinding]] = {}
    for active in screen.active_bindings.values():
        if active.binding.show and active.binding.description:
            keys = actions.setdefault(active.binding.description, ([], active))[0]
            keys.append(screen.app.get_key_display(active.binding))
    return [(" ".join(keys), active) for keys, active in actions.values()]


class HelpScreen(Page):
    NAME = "help"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "dismiss", show=False)]

    def __init__(self, under: Screen[Any]) -> None:
        super().__init__()
        self._keys = {
            keys: active.binding.description for keys, active in described_keys(under)
        } | {"^p": "Search these commands"}

    def draw(self, width: int) -> Grid:
        tau = app_of(self).tau
        meanings = {
            "Words": WORDS,
            "Classifiers (m)": {
                name: classifier.summary for name, classifier in CLASSIFIERS.items()
            },
            "Calibrators (c)": {
                name: calibrator.summary for name, calibrator in CALIBRATORS.items()
            },
            "Inference (i)": INFERENCES,
        }
        if width < 110:
            return stacked(
                [
                    _section(title, entries, width, tau)
                    for title, entries in ({"Words": WORDS, "Keys": self._keys} | meanings).items()
                ]
            )
        left = _section("Keys", self._keys, 50, tau)
        right = stacked(
            [
                _section(title, entries, min(width - 52, 100), tau)
                for title, entries in meanings.items()
            ]
        )
        grid = Grid(width, max(left.height, right.height))
        grid.paste(0, 0, left)
        grid.paste(52, 0, right)
        return grid


def _section(title: str, entries: Mapping[str, str], width: int, tau: str) -> Grid:
    indent = max(map(len, entries)) + 2
    lines = [
        ("" if number else term.replace("τ", tau), line)
        for term, text in entries.items()
        for number, line in enumerate(wrap(text.replace("τ", tau), max(width - indent, 10)))
    ]
    grid = Grid(width, len(lines) + 1)
    grid.put(0, 0, title, "title")
    for y, (term, line) in enumerate(lines, 1):
        grid.write(0, y, (term.ljust(indent), "key"), (line, "text"))
    return grid
