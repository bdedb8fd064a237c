"""The slider that sets a promise: a recall, a precision, an accuracy, a share or a coverage."""

from collections.abc import Callable
from dataclasses import replace

from engine.analysis.targets import Target, merged
from engine.reporting.records import Promise
from engine.reporting.summary import FIGURE_NAMES, measured_text
from ltui.draw.grid import Span
from ltui.screen.session import Session
from ltui.screen.widgets.slider import Slider, Track

LOWEST, HIGHEST = 0.001, 0.999


class TargetSlider(Slider):
    """A step is one point, and a fine step a fifth of one."""

    def __init__(self, session: Session, usual: Callable[[], Target]) -> None:
        """`usual` gives the target that it sets, at the value that it starts from."""
        super().__init__()
        self.session, self._usual = session, usual

    def target(self) -> Target | None:
        """The one in force."""
        usual, view = self._usual(), self.session.view
        mine = (t for t in (view.targets if view else ()) if replace(t, value=usual.value) == usual)
        return next(mine, None)

    def promise(self) -> Promise | None:
        """How it fared last, which may be a step ago."""
        promised, usual = self.session.promised.latest, self._usual()
        promises = promised.promises if promised and self.target() else []
        return next((p for p in promises if replace(p.target, value=usual.value) == usual), None)

    def accepted(self) -> float:
        """The share of samples that its target leaves out of review."""
        promise = self.promise()
        review = promise.figures.get("review") if promise else None
        return 1 - (review.value or 0) if review else 1

    def sync(self) -> None:
        view = self.session.view
        if view and view.targets and (view.method.tau is not None or not view.has_tau):
            self.session.promised.ask(view)
        self.redraw()

    def track(self) -> Track | str:
        view = self.session.view
        if not view:
            return ""
        if not view.outputs.has_confidence:
            return "Only answers were given; promises need confidences."
        usual, target = self._usual(), self.target()
        if target is None:
            start = (f"b sets {100 * usual.value:g}%", "muted")
            return Track(f"{usual.kind}: none", None, ("0", "100"), None, start)
        promised = self.session.promised.current
        remark: Span = ("…", "muted")
        if promised:
            remark = ("refused", "bad") if promised.refusal else ("promised; K keeps", "good")
        return Track(
            f"{target.kind} {100 * target.value:g}%", target.value, ("0", "100"), None, remark
        )

    def readout(self) -> list[list[Span]]:
        promised, promise = self.session.promised.latest, self.promise()
        if self.target() and promised and promised.refusal:
            return [[(promised.refusal[: self.size.width - 2], "bad")]]
        role = "title" if self.session.promised.current else "faint"
        return [
            [(f"{FIGURE_NAMES.get(key, key)} ", "muted"), (measured_text(key, measured), role)]
            for key, measured in (promise.figures.items() if promise else ())
        ]

    def question(self) -> str:
        return f"The {self._usual().subject}, in percent"

    def step(self, hundredths: int) -> None:
        target = self.target()
        self._set(target.value + hundredths / 500 if target else self._usual().value)

    def drag(self, position: float) -> None:
        self._set(round(position, 2))

    def reset(self) -> None:
        assert self.session.view
        self.session.set_targets(tuple(t for t in self.session.view.targets if t != self.target()))

    def set(self, value: float | None) -> None:
        if value is not None and not 0 < value < 100:
            raise ValueError("give a percentage between 0 and 100, such as 99.5")
        if value is None:
            self._set(self._usual().value)
        else:
            self._set(value if value < 1 else value / 100)

    def _set(self, value: float) -> None:
        assert self.session.view
        target = replace(self._usual(), value=min(max(round(value, 4), LOWEST), HIGHEST))
        self.session.set_targets(merged(self.session.view.targets, [target]))
