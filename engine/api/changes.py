"""The options with which a call overrides what is shipped."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from ..analysis.mix import checked_mix
from ..analysis.shipping import Amendment
from ..analysis.tally import Goal
from ..analysis.targets import stated_targets
from ..errors import unknown

Mix = str | Iterable[float] | Mapping[str, float]
ByClass = Mapping[str, float] | Mapping[int, float]


class Purpose(TypedDict, total=False):
    """What a model is for. None, like a missing key, changes nothing."""

    goal: Goal | None
    """What τ and the pick maximise. Another goal than that of the saved choice ships its pick."""
    mix: Mix | None
    """The class frequencies expected in use, as for `analyse`."""
    target_recall: ByClass | None
    """By class name: the recall to promise."""
    target_precision: ByClass | None
    """By class name: the precision to promise."""
    target_accuracy: float | None
    """The accuracy to promise of the samples that are accepted."""
    review: float | None
    """The largest share of samples to send to review."""
    coverage: float | None
    """How often a prediction set must hold the true class, overall and on average over classes."""


class Changes(Purpose, total=False):
    """A purpose, and a method in place of the shipped one."""

    inference: str | None
    """'softmax', 'ensemble' or 'mc-dropout'."""
    classifier: str | None
    """Naming one sets aside the saved choice, with its τ and its targets."""
    calibrator: str | None
    """By default `temperature` or `prior`, whichever has the better cross-validated NLL."""
    tau: float | None
    """By default the best for the goal."""
    temperature: float | None
    """A temperature set by hand."""


def amendment_of(changes: Changes) -> Amendment:
    """All but the goal and the mix. Raises InputError for a name that is no option."""
    for name in changes.keys() - Changes.__optional_keys__:
        raise unknown("option", name, Changes.__annotations__)
    return Amendment(
        changes.get("inference"),
        changes.get("classifier"),
        changes.get("calibrator"),
        changes.get("tau"),
        changes.get("temperature"),
        stated_targets(
            changes.get("target_recall"),
            changes.get("target_precision"),
            changes.get("target_accuracy"),
            changes.get("review"),
            changes.get("coverage"),
        ),
    )


def mix_text(mix: Mix) -> str:
    """A mix in any of its forms, as runs keep it."""
    if isinstance(mix, Mapping):
        mix = ",".join(f"{name}={count}" for name, count in mix.items())
    return checked_mix(mix if isinstance(mix, str) else ",".join(map(str, mix)))
