"""ImageNet's classes, as timm lists them."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.resources import files


@dataclass(frozen=True)
class Synset:
    """One class of ImageNet."""

    wordnet_id: str
    name: str
    """Its first name, with the id if another class has it too: 'crane' is a bird and a machine."""
    lemmas: str
    """Its names, as in 'tench, Tinca tinca'."""


def is_wordnet_id(name: str) -> bool:
    return bool(re.fullmatch(r"n\d{8}", name))


@cache
def synsets(outputs: int) -> list[Synset]:
    """List the classes of the version of ImageNet that has this many; none if there is none."""
    if outputs < 1000:
        return []
    from timm.data import ImageNetInfo, infer_imagenet_subset  # type: ignore[attr-defined]

    if not (subset := infer_imagenet_subset({"num_classes": outputs})):
        return []
    info = ImageNetInfo(subset)
    lemmas: dict[str, str] = info.label_descriptions(as_dict=True)  # type: ignore[assignment]
    first = {wordnet_id: text.partition(", ")[0] for wordnet_id, text in lemmas.items()}
    uses = Counter(first.values())
    return [
        Synset(
            wordnet_id, name if uses[name] == 1 else f"{name} ({wordnet_id})", lemmas[wordnet_id]
        )
        for wordnet_id, name in first.items()
    ]


def variant_ids(variant: str) -> set[str]:
    """Read the WordNet ids of ImageNet-R ('r') or ImageNet-A ('a')."""
    # timm ships these two lists, but `ImageNetInfo` and its other public calls do not offer them.
    listed = files("timm.data").joinpath(f"_info/imagenet_{variant}_synsets.txt")
    return set(listed.read_text().split())
