"""Which output of a trained model each class of the data is."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..config.options import Config
from ..data.sources.source import Source
from ..errors import InputError, listing
from ..labels import canonical, is_index
from ..text import read_list
from ..types import Ints
from . import imagenet
from .names import is_factory

LEAST_AGREEMENT = 0.9
"""The share of two lists' names that must agree, place by place, for them to be one list."""


@dataclass(frozen=True)
class Matching:
    """The data's classes among a model's outputs."""

    classes: list[str]
    """Those that are scored."""
    outputs: Ints
    """The model's output for each."""
    numbers: Ints
    """For each class of the data, its place in `classes`."""
    note: str


@dataclass(frozen=True)
class _Output:
    """One output of a model, and the names that it answers to."""

    name: str
    aliases: Sequence[str] = ()
    wordnet_id: str | None = None

    @property
    def spellings(self) -> set[str]:
        return {_loose(name) for name in (self.name, *self.aliases)}


def match(
    source: Source, config: Config, outputs: int, own_names: Sequence[str] | None
) -> Matching:
    """Match the data's classes to a head's outputs, and choose those that are scored.

    `own_names` are `Model.classes`: None for a head without names, empty for an untrained one.
    """
    if own_names is not None and not own_names:
        raise _no_head(config)
    named, origin = _named_outputs(source, config, outputs, own_names or [])
    if len(named) != outputs:
        raise InputError(
            f"the model has {outputs} outputs, but {len(named)} classes are named; list all of them"
            " in output order with --classes"
        )

    numbers = _output_numbers(source.classes, named, origin)
    subset = config.subset
    if subset is None:
        subset = all(map(imagenet.is_wordnet_id, source.classes)) and any(
            set(source.classes) == imagenet.variant_ids(variant) for variant in ("r", "a")
        )
    kept = np.unique(numbers) if subset else np.arange(outputs)
    if len(kept) < 2:
        raise InputError("a subset needs at least two classes")
    scope = (
        f"the data's {len(kept):,} classes, selected from {outputs:,} before the softmax"
        if subset
        else f"all {outputs:,} outputs"
    )
    note = f"Scored over {scope}; outputs are read {origin}"
    return Matching([named[n].name for n in kept], kept, np.searchsorted(kept, numbers), note)


def zero_shot_classes(source: Source, config: Config) -> list[str]:
    """List the names that CLIP is prompted with."""
    if not _asks_for_imagenet(config):
        if config.classes:
            return read_list(config.classes)
        if not _is_imagenet(source):
            return [name.replace("_", " ") for name in source.classes]
    try:
        from open_clip import IMAGENET_CLASSNAMES
    except ImportError:
        return []
    return list(IMAGENET_CLASSNAMES)


def _named_outputs(
    source: Source, config: Config, outputs: int, own_names: Sequence[str]
) -> tuple[list[_Output], str]:
    """Name the model's outputs from the best evidence, and say in words what that was."""
    if _asks_for_imagenet(config):
        return _imagenet_outputs(outputs) or _imagenet_outputs(1000), "as ImageNet's"
    if config.classes:
        return _plain(read_list(config.classes)), "in the order of --classes"
    if config.model.startswith("clip:") and not _is_imagenet(source):
        return _plain(zero_shot_classes(source, config)), "in the data's order"

    users_own = bool(config.checkpoint) or is_factory(config.model)
    # transformers calls an unnamed output LABEL_7.
    only_numbers = all(name in (str(n), f"LABEL_{n}") for n, name in enumerate(own_names))
    as_imagenet = _imagenet_outputs(outputs)
    if only_numbers:
        likely = not users_own or any(map(imagenet.is_wordnet_id, source.classes))
    else:
        likely = _in_same_order(own_names, as_imagenet)
    if as_imagenet and likely:
        return as_imagenet, "as ImageNet's"
    if users_own and only_numbers and not (own_names and all(map(is_index, source.classes))):
        names = _training_order(source, outputs)
        return _plain(names), f"in the order {listing(names, 4)}"
    if not own_names:
        raise _no_head(config)
    whose = "checkpoint's" if config.checkpoint else "model's"
    named = [_Output(name, name.split(", ")) for name in own_names]
    return named, f"by the {whose} own names ({listing(own_names, 4)})"


def _asks_for_imagenet(config: Config) -> bool:
    return (config.classes or "").lower() == "imagenet"


def _no_head(config: Config) -> InputError:
    return InputError(
        f"{config.checkpoint or config.model} has no trained head; train one on its features with"
        " `ltui run`"
    )


def _plain(names: Iterable[str]) -> list[_Output]:
    return [_Output(name) for name in names]


def _imagenet_outputs(outputs: int) -> list[_Output]:
    return [
        _Output(s.name, [s.wordnet_id, s.lemmas, *s.lemmas.split(", ")], s.wordnet_id)
        for s in imagenet.synsets(outputs)
    ]


def _training_order(source: Source, outputs: int) -> list[str]:
    """List the classes as a user's script most likely numbered them: as `ImageFolder` does."""
    if source.folders:
        return source.folders if len(source.folders) == outputs else sorted(source.classes)
    if all(map(is_index, source.classes)):
        return [str(number) for number in range(outputs)]
    return source.classes


def _is_imagenet(source: Source) -> bool:
    """Tell ImageNet-1k by its ids, its names, or more numbers than other data leave unnamed."""
    names = source.classes
    return (
        all(map(imagenet.is_wordnet_id, names))
        or (all(map(is_index, names)) and len(names) > 100)
        or (len(names) == 1000 and _in_same_order(names, _imagenet_outputs(1000)))
    )


def _loose(name: str) -> str:
    return canonical(name).replace("_", " ").casefold()


def _in_same_order(names: Sequence[str], outputs: Sequence[_Output]) -> bool:
    """Tell whether the names are the outputs' own, in order, but for a few other spellings."""
    if len(names) != len(outputs):
        return False
    strays = [
        (_loose(name), output)
        for name, output in zip(names, outputs, strict=True)
        if _loose(name) not in output.spellings
    ]
    unclaimed = {spelling for _, output in strays for spelling in output.spellings}
    moved = any(name in unclaimed for name, _ in strays)
    return not moved and 1 - len(strays) / len(names) >= LEAST_AGREEMENT


def _output_numbers(classes: Sequence[str], outputs: Sequence[_Output], origin: str) -> Ints:
    """Find each class's output: by place where the lists are one, or else by a name of its own."""
    if _in_same_order(classes, outputs):
        return np.arange(len(classes))
    # An ImageNet class's first name may be another's second, so only its id is exact.
    exact = _unambiguous([{output.wordnet_id or output.name} for output in outputs])
    loose = _unambiguous([output.spellings for output in outputs])
    if not any(is_index(output.name) for output in outputs):
        loose |= {str(number): number for number in range(len(outputs))}
    if missing := [name for name in classes if name not in exact and _loose(name) not in loose]:
        raise InputError(
            f"the model has no single output named {listing(missing, 5)}, with outputs read"
            f" {origin}; name the classes by WordNet id or output number, give --classes, or train"
            " a head for them with `ltui run`"
        )
    return np.array([exact[name] if name in exact else loose[_loose(name)] for name in classes])


def _unambiguous(spellings: Sequence[set[str]]) -> dict[str, int]:
    """Map each spelling to its output, unless two share it: 'crane' is a bird and a machine."""
    uses = Counter(name for names in spellings for name in names)
    return {name: n for n, names in enumerate(spellings) for name in names if uses[name] == 1}
