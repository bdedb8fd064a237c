"""Which output of a trained model each class of the data is."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from ..config.options import Config
from ..data.sources.source import Source
from ..errors import InputError, listing
from ..labels import canonical, is_index
from ..text import read_list
from ..types import Ints
from .names import is_factory


@dataclass(frozen=True)
class Matching:
    classes: list[str]
    """Those that are scored."""
    outputs: Ints
    """The model's output for each."""
    numbers: Ints
    """For each class of the data, its place in `classes`."""
    note: str


def match(
    source: Source, config: Config, outputs: int, own_names: Sequence[str] | None
) -> Matching:
    wordnet = any(map(_is_wordnet, source.classes))
    users_own = bool(config.checkpoint) or is_factory(config.model)
    if config.model.startswith("clip:") and not _is_imagenet(source):
        names = zero_shot_classes(source, config)
        spellings = [[name] for name in names]
        origin = "in the data's order"
    elif config.classes:
        names = read_list(config.classes)
        spellings = [[name] for name in names]
        origin = "in the order of --classes"
    elif (imagenet := _imagenet(outputs)) and (wordnet or not users_own):
        names = [lemmas.split(", ")[0] for _, lemmas in imagenet]
        spellings = [[synset, lemmas, *lemmas.split(", ")] for synset, lemmas in imagenet]
        origin = "as ImageNet's"
    elif users_own:
        names = source.classes
        if source.folders:
            names = source.folders if len(source.folders) == outputs else sorted(names)
        elif all(map(is_index, names)):
            names = [str(n) for n in range(outputs)]
        spellings = [[name] for name in names]
        origin = f"in the order {listing(names, 4)}"
    elif own_names:
        names = list(own_names)
        spellings = [[name, *name.split(", ")] for name in names]
        origin = "by the model's own names"
    else:
        raise InputError(
            f"{config.model} has no trained head; train one on its features with `ltui run`"
        )
    if len(names) != outputs:
        raise InputError(
            f"the model has {outputs} outputs, but {len(names)} classes are named; list all of them"
            " in output order with --classes"
        )

    numbers = _numbers(source.classes, spellings)
    subset = config.subset
    if subset is None:
        subset = wordnet and set(source.classes) in (_synsets("r"), _synsets("a"))
    kept = np.unique(numbers) if subset else np.arange(outputs)
    if len(kept) < 2:
        raise InputError("a subset needs at least two classes")
    scope = (
        f"the data's {len(kept):,} classes, selected from {outputs:,} before the softmax"
        if subset
        else f"all {outputs:,} outputs"
    )
    note = f"Scored over {scope}; outputs are read {origin}"
    return Matching([names[n] for n in kept], kept, np.searchsorted(kept, numbers), note)


def zero_shot_classes(source: Source, config: Config) -> list[str]:
    """The names that CLIP is prompted with."""
    if config.classes:
        return read_list(config.classes)
    if not _is_imagenet(source):
        return [name.replace("_", " ") for name in source.classes]
    try:
        from open_clip import IMAGENET_CLASSNAMES
    except ImportError:
        return []
    return list(IMAGENET_CLASSNAMES)


def _is_imagenet(source: Source) -> bool:
    """By WordNet id, or by numbers that run past what any other data set would leave unnamed."""
    names = source.classes
    return all(map(_is_wordnet, names)) or (all(map(is_index, names)) and len(names) > 100)


def _numbers(classes: list[str], spellings: list[list[str]]) -> Ints:
    def key(name: str) -> str:
        return canonical(name).replace("_", " ").casefold()

    exact = {names[0]: number for number, names in enumerate(spellings)}
    owners = [
        (spelling, number)
        for number, names in enumerate(spellings)
        for spelling in {*map(key, names)}
    ]
    uses = Counter(spelling for spelling, _ in owners)
    # 'crane' is a bird and a machine.
    loose = {spelling: number for spelling, number in owners if uses[spelling] == 1}
    if not any(is_index(name) for name in exact):
        loose |= {str(number): number for number in range(len(spellings))}
    if missing := [name for name in classes if name not in exact and key(name) not in loose]:
        raise InputError(
            f"the model has no single output named {listing(missing, 5)}; name the classes by"
            " WordNet id or output number, give --classes, or train a head for them with `ltui"
            " run`"
        )
    return np.array([exact[name] if name in exact else loose[key(name)] for name in classes])


def _is_wordnet(name: str) -> bool:
    return bool(re.fullmatch(r"n\d{8}", name))


@cache
def _imagenet(outputs: int) -> list[tuple[str, str]] | None:
    """(WordNet id, its names) per output, if ImageNet has a version of that size."""
    if outputs < 1000:
        return None
    from timm.data import ImageNetInfo, infer_imagenet_subset  # type: ignore[attr-defined]

    if not (subset := infer_imagenet_subset({"num_classes": outputs})):
        return None
    info = ImageNetInfo(subset)
    return [(synset, info.label_name_to_description(synset)) for synset in info.label_names()]  # type: ignore[no-untyped-call]


def _synsets(variant: str) -> set[str]:
    """The classes of ImageNet-R or ImageNet-A."""
    return set(
        files("timm.data").joinpath(f"_info/imagenet_{variant}_synsets.txt").read_text().split()
    )
