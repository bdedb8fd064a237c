"""Map: the features on a plane. PCA at once, then UMAP from another process."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.analysis.embedding import map_rows, principal_components
from engine.analysis.evaluation import Evaluator
from engine.analysis.outputs import Outputs
from engine.runs.maps import compute_umap, saved_umap
from engine.types import Bools, Floats, Ints
from ltui.draw.grid import Span
from ltui.draw.scatter import scatter
from ltui.screen.figures import View
from ltui.screen.lanes import Delivery
from ltui.screen.palette import CLASS_COLOURS
from ltui.screen.screens.dialogs import Prompt
from ltui.screen.session import Session
from ltui.screen.tabs.tab import Tab
from ltui.screen.widgets.canvas import Contents, Panel, notice
from ltui.screen.widgets.method_slider import MethodSlider

COLOURINGS = ("class", "group", "right or wrong")
UMAP_MINIMUM = 10


@dataclass(frozen=True, eq=False)
class Layout:
    split: str
    sample: Evaluator
    """Of outputs cut down to the points on the map."""
    labels: Ints
    points: Floats
    name: str


class Map(Tab):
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
        self.colouring, self.split_index = 0, 0
        self.plane: Layout | None = None
        self.right: tuple[Layout, Bools] | None = None
        self.panel = Panel(self._map)
        self.slider = MethodSlider(session)
        self._layout_lane = session.new_lane()
        self._right_lane = session.new_lane(interrupts=False)
        self._asked: tuple[Outputs, str] | None = None
        self._judged: tuple[Layout, View] | None = None

    def compose(self) -> ComposeResult:
        yield self.panel
        yield self.slider

    def splits(self) -> list[str]:
        view = self.session.view
        return [
            s for s in ("train", "test", "val") if view and view.outputs.features(s) is not None
        ]

    def sync(self) -> None:
        session, splits = self.session, self.splits()
        if session.view and splits:
            # Position 0 is no class, and the rest go from head to tail.
            self.cursor.window(len(session.view.outputs.classes) + 1, 10)
            wanted = session.view.outputs, splits[self.split_index % len(splits)]
            if wanted != self._asked:
                self._asked = wanted
                self._layout_lane.submit(
                    partial(self._lay_out, *wanted, final=len(splits) > 1 or not session.live)
                )
        if (
            self.plane
            and session.figures
            and self.colouring == 2
            and self._judged != (self.plane, session.figures.view)
        ):
            self._judged = self.plane, session.figures.view
            self._right_lane.submit(partial(self._judge, *self._judged))
        self.panel.redraw(
            self.plane or (session.absence(), bool(session.view)),
            self.right,
            self.colouring,
            self.cursor.index,
        )
        self.slider.redraw()

    def _lay_out(self, outputs: Outputs, split: str, *, final: bool) -> Iterator[Delivery]:
        run = self.session.run
        sample = outputs.sampled(split, map_rows(outputs.labels(split)))
        features, labels = sample.features(split), sample.labels(split)
        assert features is not None
        # A snapshot's features change each epoch, so its map is never kept.
        wants_umap = (
            final
            and len(labels) >= UMAP_MINIMUM
            and (len(outputs.splits) > 1 or run.manifest()["kind"] != "trained")
        )
        points = saved_umap(run, split) if wants_umap else None
        layout = partial(Layout, split, Evaluator(sample), labels)
        if points is None or len(points) != len(labels):
            pca = principal_components(features)
            yield partial(
                self._receive, layout(pca, "PCA, while UMAP is computed" if wants_umap else "PCA")
            )
            if not wants_umap:
                return
            try:
                points = compute_umap(run, split)
            except RuntimeError as error:
                yield partial(self._receive, layout(pca, f"PCA (UMAP failed: {error})"))
                return
        yield partial(self._receive, layout(points, "UMAP"))

    def _receive(self, layout: Layout) -> None:
        self.plane = layout
        self.sync()

    def _judge(self, layout: Layout, view: View) -> Iterator[Delivery]:
        # The scores are the sample's; whatever is fitted comes from the whole of validation.
        fitted = view.evaluator.fit(view.method)
        method = (
            view.method
            if layout.sample.supports(view.method, layout.split)
            else replace(view.method, inference="softmax")
        )
        if not layout.sample.supports(method, layout.split):
            return
        predicted = fitted.calibration.predict(
            layout.sample.evidence(method, fitted.tau, layout.split, None)
        ).predicted

        def receive() -> None:
            self.right = layout, predicted == layout.labels
            self.panel.redraw()

        yield receive

    def action_colour(self) -> None:
        self.colouring = (self.colouring + 1) % len(COLOURINGS)
        self.sync()

    def action_features(self) -> None:
        self.split_index += 1
        self.sync()

    def action_find(self) -> None:
        def apply(text: str) -> None:
            assert self.session.view
            outputs = self.session.view.outputs
            wanted = text.strip().casefold()
            names = [outputs.classes[index].casefold() for index in outputs.head_to_tail]
            found = sorted(
                (name != wanted, place) for place, name in enumerate(names, 1) if wanted in name
            )
            if not found:
                raise ValueError(f"no class has '{text}' in its name")
            self.cursor.index = found[0][1] if wanted else 0
            self.sync()

        if self.session.view:
            self.app.push_screen(Prompt("Highlight the class (empty for none)", apply))

    def _map(self, width: int, height: int) -> Contents:
        session, layout = self.session, self.plane
        if session.view and not self.splits():
            return notice(
                "Map",
                width,
                height,
                "The map needs features. Import train_features or test_features too, or use `ltui"
                " eval`.",
            )
        if not layout:
            return notice("Map", width, height, session.absence())
        outputs, labels = layout.sample.outputs, layout.labels
        highlighted = (
            int(outputs.head_to_tail[self.cursor.index - 1]) if self.cursor.index else None
        )
        colours = [
            CLASS_COLOURS[rank % len(CLASS_COLOURS)] for rank in np.argsort(outputs.head_to_tail)
        ]
        legend: list[Span] = [("by class", "muted")]
        wrong = np.zeros(len(labels), bool)
        if self.colouring == 1:
            colours = [group or "many" for group in outputs.group_names]
            legend = [(group, group) for group in outputs.groups] or [
                ("groups need train_counts", "few")
            ]
        elif self.colouring == 2:
            colours = ["faint"] * len(colours)
            legend = [
                ("…" if layout.split in outputs.splits else "no scores here; f for test", "muted")
            ]
            if self.right and self.right[0] is layout:
                wrong = ~self.right[1]
                legend = [
                    (f"× {wrong.sum():,} wrong", "bad"),
                    (f"{(~wrong).sum():,} right", "muted"),
                ]
        if highlighted is not None:
            legend.insert(0, (f"● {outputs.classes[highlighted]}", "title"))
        grid = scatter(
            layout.points, labels, outputs.classes, colours, wrong, highlighted, width, height
        )
        return (
            f"{layout.name} · {len(labels):,} {layout.split} features",
            grid,
            [*legend, ("◆ class mean", "muted")],
        )
