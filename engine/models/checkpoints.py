"""Finding a model's weights in a user's checkpoint, and loading them."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from ..errors import InputError, listing, unknown
from ..tensor_files import load_tensors
from .checkpoint_classes import named_classes
from .heads import HeadLayers, is_pointwise, pointwise_layer
from .libraries.loading import ModelRequest

USUAL_KEYS = ("state_dict", "model_state_dict", "model_state", "model", "net", "module")
"""Where scripts keep the weights that they mean to be used, the likeliest first."""
AVERAGED = re.compile(r"(?<![a-z])(ema|swa|avg|average|averaged|shadow)(?![a-z])(?!.*online)")
"""In a place's name. ema-pytorch keeps the raw weights at 'ema.online_model'."""
TRAINING_STATE = re.compile(r"(\w*_)?(loss|criterion|metric|optimizer|n_averaged)", re.IGNORECASE)
"""The start of a key that is no part of a model."""
AVERAGE_IN_STATE_DICT = {
    "current_model_state": "current_model_state",  # Lightning's WeightAveraging
    "message_hub": "ema_state_dict",  # MMEngine's EMAHook
}
"""By a key that marks the framework: where it moves the raw weights when it averages them."""


@dataclass(frozen=True)
class Restored:
    """What a checkpoint gave, beside weights."""

    classes: Sequence[str] | None
    """The head's names: None where the checkpoint has none, and empty where it has no head."""
    notes: Sequence[str]


def load_checkpoint(module: nn.Module, head: HeadLayers, request: ModelRequest) -> Restored:
    """Load the request's checkpoint into a model, whose head takes the saved number of classes."""
    config = request.config
    assert config.checkpoint
    path = Path(config.checkpoint)
    checkpoint = _Checkpoint(path)
    own = module.state_dict().keys()
    head_keys = [key for key in own if _is_under(key, head.names)]
    body_keys = [key for key in _required(module) if key not in head_keys]
    places = checkpoint.places_of(body_keys or head_keys)
    place = checkpoint.chosen(places, config.checkpoint_key)
    notes = checkpoint.notes_on(place, places)
    state = checkpoint.under(place, places)
    state = {key: state[key] for key in state if key in own or not TRAINING_STATE.match(key)}
    unused = checkpoint.beside(place, places)

    if state.keys().isdisjoint(head_keys):
        spare = _without(state, own)
        if lone := _lone_head(spare | unused, module, head):
            notes.append(f"Took the layer '{lone.saved_as}' of {path.name} as the model's head")
            state, unused = _without(state, spare) | lone.tensors, {}
        else:
            # What stands in the head's place, such as a projector, is of no use to a backbone.
            unused |= {key: state[key] for key in state if _is_under(key, head.names)}
            state = _without(state, unused)
    if unused:
        notes.append(f"Left out of {path.name}, as no part of the model: {listing(unused, 4)}")

    if state.keys().isdisjoint(head_keys):
        _load(module, state, path, optional=head_keys)
        return Restored([], notes)
    _resize_for_classes(module, head, state)
    _load(module, state, path)
    if config.classes:
        return Restored(None, notes)
    names = named_classes(checkpoint.content, path, head.outputs(module), request.classes)
    return Restored(names, notes)


class _Checkpoint:
    """A file's tensors by dotted keys, so that nested dictionaries and prefixes are one thing.

    A *place* is the start of such keys, as 'state_dict.model' is of 'state_dict.model.fc.bias'.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.content = load_tensors(path)

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        # torch.compile adds '_orig_mod' before whichever part it compiled.
        return {k.replace("_orig_mod.", ""): v for k, v in _dotted(self.content, "", set())}

    def under(self, place: str, places: Sequence[str]) -> dict[str, Tensor]:
        """Collect the tensors under a place, but for those of other places within it."""
        inner = [other for other in places if other != place and _is_under(other, [place])]
        start = _join(place, "")
        return {
            key.removeprefix(start): tensor
            for key, tensor in self.tensors.items()
            if key.startswith(start) and not _is_under(key, inner)
        }

    def places_of(self, keys: Sequence[str]) -> list[str]:
        """List the places that have the most of these keys."""
        wanted, counts = set(keys), dict[str, int]()
        for key in self.tensors:
            parts = key.split(".")
            for cut in range(len(parts)):
                if ".".join(parts[cut:]) in wanted:
                    place = ".".join(parts[:cut])
                    counts[place] = counts.get(place, 0) + 1
        if not counts:
            saved = listing(self.tensors, 4) or "no tensors"
            raise InputError(
                f"{self.path} does not fit the model; it has {saved}, and the model has"
                f" {listing(keys, 4)}"
            )
        most = max(counts.values())
        return [place for place, count in counts.items() if count == most]

    def chosen(self, places: list[str], key: str | None) -> str:
        """Choose the place that `key` names, or else the one that the script meant to be used."""
        if key:
            named = [key] if key in places else [p for p in places if _is_under(p, [key])]
            if not named:
                raise unknown("checkpoint key", key, filter(None, places))
            places = named
        if usual := [place for place in places if _is_usual(place)]:
            return min(usual, key=lambda p: [USUAL_KEYS.index(part) for part in _parts(p)])
        likely, *others = [place for place in places if not self.is_averaged(place)] or places
        if others:
            raise InputError(
                f"{self.path} holds the model more than once, under {listing([likely, *others])};"
                f" choose one, as in --checkpoint-key {likely}"
            )
        return likely

    def is_averaged(self, place: str) -> bool:
        for mark, raw in AVERAGE_IN_STATE_DICT.items():
            if mark in self.content and raw in self.content:
                return _is_under(place, ["state_dict"])
        # torch's AveragedModel keeps a count beside the `module` that it wraps.
        wrappers = [".".join(_parts(place)[:cut]) for cut in range(len(_parts(place)))]
        counted = any(_join(wrapper, "n_averaged") in self.tensors for wrapper in wrappers)
        return counted or bool(AVERAGED.search(place.lower()))

    def beside(self, place: str, places: Sequence[str]) -> dict[str, Tensor]:
        """Collect the layers that were saved next to the model, such as a wrapper's own head."""
        if not place:
            return {}
        parent, _, _ = place.rpartition(".")
        return {
            _join(parent, key): tensor
            for key, tensor in self.under(parent, places).items()
            if not TRAINING_STATE.match(key)
            and not _is_under(_join(parent, key), places)
            # At a file's top level, other tensors are counters and scores.
            and (parent or key.endswith((".weight", ".bias")))
        }

    def notes_on(self, place: str, places: Sequence[str]) -> list[str]:
        """Say which weights were taken and how to take the others, unless there is no choice."""

        def kind(candidate: str) -> str:
            return "averaged" if self.is_averaged(candidate) else "raw"

        others = [other for other in places if other != place]
        if not others and not self.is_averaged(place):
            return []
        where = f", under '{place}'" if place else ""
        ways = [
            f"; for the {kind(other)} ones under '{other}', pass --checkpoint-key {other}"
            for other in others
        ]
        return [f"Took the {kind(place)} weights of {self.path.name}{where}{''.join(ways)}"]


def _dotted(content: object, place: str, seen: set[int]) -> Iterator[tuple[str, Tensor]]:
    if isinstance(content, Tensor):
        yield place, content
    elif isinstance(content, Mapping) and id(content) not in seen:
        seen.add(id(content))
        for key, value in content.items():
            yield from _dotted(value, _join(place, str(key)), seen)


def _parts(place: str) -> list[str]:
    return place.split(".") if place else []


def _join(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key


def _is_under(key: str, places: Sequence[str]) -> bool:
    return any(f"{key}.".startswith(_join(place, "")) for place in places)


def _is_usual(place: str) -> bool:
    return all(part in USUAL_KEYS for part in _parts(place))


def _required(module: nn.Module) -> list[str]:
    return [key for key in module.state_dict() if not key.endswith("num_batches_tracked")]


def _without(state: Mapping[str, Tensor], keys: Container[str]) -> dict[str, Tensor]:
    return {key: tensor for key, tensor in state.items() if key not in keys}


@dataclass(frozen=True)
class _LoneHead:
    saved_as: str
    tensors: dict[str, Tensor]
    """Under the model's keys."""


def _lone_head(
    spare: Mapping[str, Tensor], module: nn.Module, head: HeadLayers
) -> _LoneHead | None:
    """Find the head under another name: the only spare layer, if it takes the model's features."""
    layers = {key.rpartition(".")[0] for key in spare}
    if len(layers) != 1 or len(head.names) != 1:
        return None
    (saved,), (own,) = layers, head.names
    weight = spare.get(f"{saved}.weight")
    if weight is None or weight.shape[1:] != pointwise_layer(module, own).weight.shape[1:]:
        return None
    return _LoneHead(saved, {own + key.removeprefix(saved): spare[key] for key in spare})


def _resize_for_classes(module: nn.Module, head: HeadLayers, state: Mapping[str, Tensor]) -> None:
    """Give the saved number of classes to the head, and to any auxiliary head like it."""
    built = head.outputs(module)
    for name in [name for name, layer in module.named_modules() if is_pointwise(layer)]:
        layer, saved = pointwise_layer(module, name), state.get(f"{name}.weight")
        if saved is None or len(layer.weight) != built or saved.shape[1:] != layer.weight.shape[1:]:
            continue
        if name in head.names or len(saved) != built:
            layer.weight = nn.Parameter(torch.empty(saved.shape))
            bias = nn.Parameter(torch.empty(len(saved))) if f"{name}.bias" in state else None
            layer.register_parameter("bias", bias)


def _load(
    module: nn.Module, state: Mapping[str, Tensor], path: Path, optional: Container[str] = ()
) -> None:
    """Load the weights, or name the keys that do not fit."""
    own = module.state_dict()
    problems = {
        "missing": [key for key in _required(module) if key not in state and key not in optional],
        # A ResNet-34 has every key of a ResNet-18, so a further layer is never passed over.
        "unexpected": [key for key in state if key not in own],
        "of another shape": [k for k in own if k in state and own[k].shape != state[k].shape],
    }
    if found := [f"{kind}: {listing(keys, 4)}" for kind, keys in problems.items() if keys]:
        raise InputError(f"{path} does not fit the model; keys {'; '.join(found)}")
    module.load_state_dict(state, strict=False)
