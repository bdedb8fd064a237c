"""Map: the features on a plane. PCA at once, then UMAP from another process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.analysis.embedding import map_rows, principal_components
from engine.analysis.outputs import Outputs
from engine.analysis.repertoire import Repertoire
from engine.runs.folder import Run
from engine.runs.maps import compute_umap, saved_umap
from engine.types import Bools, Floats, Ints
from ltui.draw.grid import Span
from ltui.draw.scatter import scatter
from ltui.screen.actions import after
from ltui.screen.background import Background
from ltui.screen.figures import View
from ltui.screen.palette import CLASS_COLOURS
from ltui.screen.screens.dialogs import class_prompt
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.method_slider import MethodSlider

COLOURINGS = ("class", "group", "right or wrong")
UMAP_MINIMUM = 10


class PlaneQuestion(NamedTuple):
    run: Run
    outputs: Outputs
    split: str
    final: bool
    """An epoch's features soon change, so they get no UMAP."""


@dataclass(frozen=True, eq=False)
class Plane:
    """Where a sample of a split's features lie."""

    split: str
    sample: Repertoire
    """Of outputs cut down to the points on the map."""
    labels: Ints
    points: Floats
    name: str


@dataclass(frozen=True, eq=False)
class Judged:
    """Which points of a plane are answered rightly."""

    plane: Plane
    right: Bools


class MapTab(Tab):
    TITLE = "Map"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("v", "colour", "Colour by class, group, or right and wrong"),
        Binding("f", "features", "Map another split's features"),
        Binding("slash", "find", "Highlight a class by name"),
    ]
    HINTS: ClassVar = [
        ("v", "colour"),
        ("f", "train/test"),
        ("↑↓", "highlight"),
        ("/", "find"),
        ("←→", "slide"),
        ("m", "method"),
        ("r", "runs"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.colouring, self.split_index = "class", 0
        self.panel = Panel(self._map)
        self.slider = MethodSlider(session)
        # UMAP goes on while the user looks elsewhere.
        self.plane = Background(session.workers, _compute_plane)
        self._judged = Background(session.workers, _compute_judged, interrupts=False)

    def compose(self) -> ComposeResult:
        yield self.panel
        yield self.slider

    def splits(self) -> list[str]:
        view = self.session.view
        return [
            s for s in ("train", "test", "val") if view and view.outputs.features(s) is not None
        ]

    def sync(self) -> None:
        session, splits, plane = self.session, self.splits(), self.plane.latest
        if session.view and splits and (analysis := session.watcher.analysis):
            outputs, split = session.view.outputs, splits[self.split_index % len(splits)]
            # Position 0 is no class, and the rest go from head to tail.
            self.cursor.window(len(outputs.classes) + 1, 10)
            self.plane.ask(PlaneQuestion(session.run, outputs, split, analysis.final))
        if plane and session.figures and self.colouring == "right or wrong":
            self._judged.ask((plane, session.figures.view))
        shown = plane or (session.absence(), bool(session.view))
        self.panel.redraw(shown, self._judged.latest, self.colouring, self.cursor.index)
        self.slider.redraw()

    def action_colour(self) -> None:
        self.colouring = after(self.colouring, COLOURINGS)
        self.sync()

    def action_features(self) -> None:
        self.split_index += 1
        self.sync()

    def action_find(self) -> None:
        def highlight(place: int | None) -> None:
            self.cursor.index = 0 if place is None else place + 1
            self.sync()

        if view := self.session.view:
            question = "Highlight the class (empty for none)"
            self.app.push_screen(class_prompt(question, view.outputs, highlight))

    def _map(self, width: int, height: int) -> Contents:
        session, plane, judged = self.session, self.plane.latest, self._judged.latest
        if session.view and not self.splits():
            return notice(
                "Map",
                width,
                height,
                "The map needs features. Import train_features or test_features too, or use `ltui"
                " eval`.",
            )
        if not plane:
            return notice("Map", width, height, session.absence())
        outputs, labels = plane.sample.outputs, plane.labels
        highlighted = (
            int(outputs.head_to_tail[self.cursor.index - 1]) if self.cursor.index else None
        )
        colours = [
            CLASS_COLOURS[rank % len(CLASS_COLOURS)] for rank in np.argsort(outputs.head_to_tail)
        ]
        legend: list[Span] = [("by class", "muted")]
        wrong = np.zeros(len(labels), bool)
        if self.colouring == "group":
            colours = [group or "many" for group in outputs.tier_names]
            legend = [(group, group) for group in outputs.tiers] or [
                ("groups need train_counts", "few")
            ]
        elif self.colouring == "right or wrong":
            colours = ["faint"] * len(colours)
            legend = [
                ("…" if plane.split in outputs.splits else "no scores here; f for test", "muted")
            ]
            if judged and judged.plane is plane:
                wrong = ~judged.right
                legend = [
                    (f"× {wrong.sum():,} wrong", "bad"),
                    (f"{(~wrong).sum():,} right", "muted"),
                ]
        if highlighted is not None:
            legend.insert(0, (f"● {outputs.classes[highlighted]}", "title"))
        grid = scatter(
            plane.points, labels, outputs.classes, colours, wrong, highlighted, width, height
        )
        return (
            f"{plane.name} · {len(labels):,} {plane.split} features",
            grid,
            [*legend, ("◆ class mean", "muted")],
        )


def _compute_plane(question: PlaneQuestion) -> Iterator[Plane]:
    """PCA at once, then UMAP, unless that is kept with the run."""
    run, outputs, split, final = question
    sample = outputs.sampled(split, map_rows(outputs.labels(split)))
    features, labels = sample.features(split), sample.labels(split)
    assert features is not None
    wants_umap = final and len(labels) >= UMAP_MINIMUM
    if wants_umap and (points := saved_umap(run, split)) is not None:
        yield Plane(split, Repertoire(sample), labels, points, "UMAP")
        return
    pca = Plane(split, Repertoire(sample), labels, principal_components(features), "PCA")
    if not wants_umap:
        yield pca
        return
    yield replace(pca, name="PCA, while UMAP is computed")
    try:
        yield replace(pca, points=compute_umap(run, split), name="UMAP")
    except RuntimeError as error:
        yield replace(pca, name=f"PCA (UMAP failed: {error})")


def _compute_judged(question: tuple[Plane, View]) -> Iterator[Judged]:
    """The scores are the sample's; whatever is fitted comes from the whole of validation."""
    plane, view = question
    fitted = view.evaluator.fitter.fit(view.method)
    for method in (view.method, replace(view.method, inference="softmax")):
        if plane.sample.supports(method, plane.split):
            evidence = plane.sample.evidence(method, fitted.tau, plane.split)
            yield Judged(plane, fitted.calibration.predict(evidence).answers == plane.labels)
            return
