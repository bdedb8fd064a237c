"""Training losses. Those that correct for class frequency use the frequency that the sampler
really gives, so that a balanced sampler and such a loss correct the imbalance once."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..config.options import Config
from ..types import Floats

Loss = Callable[[Tensor, Tensor], Tensor]
EFFECTIVE_NUMBER_BETA = 0.9999


def make_loss(config: Config, drawn: Floats, device: torch.device) -> Loss:
    """`drawn` is how many images of each class one epoch brings."""
    counts = torch.tensor(drawn, dtype=torch.float32, device=device)
    smoothing = config.label_smoothing
    # Balanced Softmax: Ren et al., 2020. Class-balanced: Cui et al., 2019. Focal: Lin et al., 2017.
    prior = counts.log() if config.loss == "balanced-softmax" else None
    weight = 1 / (1 - EFFECTIVE_NUMBER_BETA**counts)
    weight *= counts.sum() / (weight * counts).sum()

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        logits = logits if prior is None else logits + prior
        each = cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
        if config.loss == "class-balanced":
            each = each * weight[labels]
        elif config.loss == "focal":
            each = each * (1 - logits.softmax(dim=1).gather(1, labels[:, None])[:, 0]) ** 2
        return each.mean()

    return loss
