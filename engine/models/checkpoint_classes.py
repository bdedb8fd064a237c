"""The class names that a training script saved in its checkpoint."""

import json
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from safetensors import safe_open

from ..errors import InputError, listing
from ..labels import is_index
from ..tensor_files import is_safetensors

KEYS = {
    "classes", "class_names", "classnames", "class_labels", "label_names", "labels", "names",
    "categories", "class_to_idx", "class2idx", "class_to_index", "class_indices", "class_map",
    "class_mapping", "label_to_idx", "label2idx", "label2id", "label_map", "idx_to_class",
    "idx2class", "index_to_class", "idx_to_label", "idx2label", "id2label",
}  # fmt: skip
DEPTH = 3
"""Of dictionaries within dictionaries; MMEngine's names are at meta.dataset_meta.classes."""


def named_classes(
    content: Mapping[str, object], path: Path, outputs: int, wanted: Sequence[str]
) -> list[str] | None:
    """Find the name of each of a head's outputs, if the checkpoint has them.

    Of several lists, such as ids and common names, this takes the one that has the `wanted` names.
    """
    found: dict[str, list[str]] = {}
    for key, value in _entries(_metadata(path) if is_safetensors(path) else content, DEPTH):
        names = _in_output_order(value)
        # Numbers that repeat are some images' labels.
        numbers = [name for name in names if is_index(name)]
        if len(names) == outputs and len(numbers) == len(set(numbers)):
            found[key] = names
    fitting = {key: names for key, names in found.items() if set(names) >= set(wanted)}
    if len({tuple(names) for names in fitting.values()}) > 1:
        raise InputError(
            f"{path} orders its classes differently in {listing(fitting)}; list them in output"
            " order with --classes"
        )
    # Bare numbers say less than any names.
    lists = (fitting or found).values()
    return min(lists, key=lambda names: all(map(is_index, names)), default=None)


def _metadata(path: Path) -> dict[str, object]:
    """Read the JSON values in a safetensors file's header."""
    values = {}
    with safe_open(path, "pt") as file:
        for key, text in (file.metadata() or {}).items():
            with suppress(ValueError):
                values[key] = json.loads(text)
    return values


def _entries(holder: object, depth: int) -> Iterator[tuple[str, object]]:
    """Yield whatever is saved under one of `KEYS`, with its dotted key."""
    if isinstance(holder, Namespace | SimpleNamespace):
        holder = vars(holder)
    if depth and isinstance(holder, Mapping):
        for key, value in holder.items():
            if str(key).lower() in KEYS:
                yield key, value
            else:
                yield from ((f"{key}.{inner}", v) for inner, v in _entries(value, depth - 1))


def _in_output_order(value: object) -> list[str]:
    """Read a list of names, or a map from numbers to names or back; anything else has none."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        numbers = [str(number) for number in range(len(value))]
        by_key = {str(key): name for key, name in value.items()}
        by_value = {str(number): name for name, number in value.items()}
        # ImageFolder's {"10": 2} has text for names, and JSON's {"2": "cat"} has text for numbers.
        names_are_keys = all(isinstance(k, str) and isinstance(v, int) for k, v in value.items())
        by_number = by_value if names_are_keys or by_key.keys() != set(numbers) else by_key
        value = [by_number.get(number) for number in numbers]
    if isinstance(value, list | tuple) and all(isinstance(name, str | int) for name in value):
        return [str(name) for name in value]
    return []
