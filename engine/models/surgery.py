"""Taking someone else's model apart into features and a head, and loading their weights."""

import re
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..errors import InputError, listing, lookup
from ..tensor_files import load_tensors

WRAPPERS = (
    "state_dict",
    "model_state_dict",
    "model_state",
    "model",
    "net",
    "state_dict_ema",
    "model_ema",
)


class _Tensor(nn.Module):
    """transformers wraps its logits in an object."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, images: Tensor) -> Tensor:
        output = self.module(images)
        result: Tensor = getattr(output, "logits", output)
        return result


@torch.no_grad()
def detach_head(module: nn.Module, probe: Tensor) -> tuple[nn.Module, nn.Linear]:
    """The model without the last linear layer that it runs, and that layer."""
    body = _Tensor(module).eval()
    ran: deque[tuple[str, Tensor]] = deque(maxlen=1)
    hooks = [
        layer.register_forward_hook(lambda _, __, result, name=name: ran.append((name, result)))
        for name, layer in module.named_modules()
        if isinstance(layer, nn.Linear)
    ]
    output = body(probe)
    for hook in hooks:
        hook.remove()
    if not ran:
        raise InputError("the model has no linear layer to be its head")
    last, logits = ran.pop()
    head = module.get_submodule(last)
    assert isinstance(head, nn.Linear)
    if (
        not isinstance(output, Tensor)
        or output.shape != logits.shape
        or logits.ndim != 2
        or not torch.allclose(output, logits, atol=1e-4)
    ):
        raise InputError(
            f"the model's output is not that of its last linear layer, '{last}'; return the"
            " logits, with no softmax after them"
        )
    module.set_submodule(last, nn.Identity())
    return body, head


def load_checkpoint(module: nn.Module, path: str, key: str | None) -> None:
    """Every weight must match, but the head takes the checkpoint's number of classes."""
    content = load_tensors(Path(path))
    chosen = lookup("checkpoint key", key, content) if key else content
    state = _unwrapped(chosen, module.state_dict())
    last = [
        (name, layer) for name, layer in module.named_modules() if isinstance(layer, nn.Linear)
    ][-1:]
    for name, layer in last:
        if (weight := state.get(f"{name}.weight")) is not None and weight.ndim == 2:
            module.set_submodule(
                name, nn.Linear(layer.in_features, len(weight), layer.bias is not None)
            )
    own = module.state_dict()
    problems = {
        "missing": [
            key for key in own if key not in state and not key.endswith("num_batches_tracked")
        ],
        "unexpected": [key for key in state if key not in own],
        "of another shape": [
            key for key in own if key in state and own[key].shape != state[key].shape
        ],
    }
    if found := [f"{kind}: {listing(keys, 4)}" for kind, keys in problems.items() if keys]:
        raise InputError(f"{path} does not fit the model; keys {'; '.join(found)}")
    module.load_state_dict(state, strict=False)


def _unwrapped(content: Mapping[str, Any], own: Mapping[str, Tensor]) -> dict[str, Tensor]:
    while wrapper := next((key for key in WRAPPERS if isinstance(content.get(key), Mapping)), None):
        content = content[wrapper]
    state = {
        str(k).replace("_orig_mod.", ""): v for k, v in content.items() if isinstance(v, Tensor)
    }
    # DataParallel, Lightning and others put one more name before every key.
    prefix = re.compile(r"^(module|model|net)\.")
    while state and not state.keys() & own.keys() and all(map(prefix.match, state)):
        state = {prefix.sub("", key): value for key, value in state.items()}
    return state
