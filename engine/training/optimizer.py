"""SGD, Adam and Muon, with their state as plain named tensors.

The updates are torch's fused kernels, called as functions: constructing a torch.optim class
imports the compiler, which takes 1.7 s of a 6 s run.
"""

import math

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from ..config.options import Config
from ..models.network import Network

MUON_MOMENTUM = 0.6
HEAD_RATE, BIAS_RATE = 0.2, 85.0
"""Beside Muon, SGD's rates as multiples of Muon's: for the head, and for BatchNorm's biases."""


def schedule(config: Config, step: int, steps_per_epoch: int) -> float:
    """The share of the peak learning rate at a step."""
    warmup = config.warmup_epochs * steps_per_epoch
    if step < warmup:
        return 0.1 + 0.9 * step / warmup
    done = (step - warmup) / (config.epochs * steps_per_epoch - warmup)
    return {"linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2, "constant": 1.0}[
        config.schedule
    ]


class Optimizer:
    def __init__(self, network: Network, config: Config) -> None:
        self.config = config
        self.parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self.state = {
            f"momentum.{name}": torch.zeros_like(p) for name, p in self.parameters.items()
        }
        if config.optimizer == "adam":
            for name, p in self.parameters.items():
                self.state[f"square.{name}"] = torch.zeros_like(p)
                self.state[f"step.{name}"] = torch.zeros((), device=p.device)

    @torch.no_grad()
    def step(self, share: float) -> None:
        config, lr = self.config, self.config.lr * share
        names = [name for name, p in self.parameters.items() if p.grad is not None]
        if config.optimizer == "adam":
            mean, square, steps = (
                self._slots(kind, names) for kind in ("momentum", "square", "step")
            )
            adam(
                *self._with_gradients(names),
                mean,
                square,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=lr,
                weight_decay=config.weight_decay,
                eps=1e-8,
                maximize=False,
            )
        elif config.optimizer == "sgd":
            self._sgd(names, lr, config.momentum, config.weight_decay, nesterov=False)
        else:
            head = [name for name in names if name.startswith("head.")]
            filters = [
                name for name in names if name not in head and self.parameters[name].ndim > 1
            ]
            biases = [name for name in names if name not in head and name not in filters]
            for group, rate in ((head, HEAD_RATE), (biases, BIAS_RATE)):
                # Decoupled, so that each step shrinks both groups by the same share.
                self._sgd(group, lr * rate, 0.85, config.weight_decay / rate, nesterov=True)
            for name in filters:
                _muon(self.parameters[name], self.state[f"momentum.{name}"], lr)
        for parameter in self.parameters.values():
            parameter.grad = None

    def _sgd(
        self, names: list[str], lr: float, momentum: float, decay: float, *, nesterov: bool
    ) -> None:
        if names:
            sgd(
                *self._with_gradients(names),
                list(self._slots("momentum", names)),
                fused=True,
                lr=lr,
                momentum=momentum,
                weight_decay=decay,
                dampening=0,
                nesterov=nesterov,
                maximize=False,
            )

    def _slots(self, kind: str, names: list[str]) -> list[Tensor]:
        return [self.state[f"{kind}.{name}"] for name in names]

    def _with_gradients(self, names: list[str]) -> tuple[list[Tensor], list[Tensor]]:
        parameters: list[Tensor] = [self.parameters[name] for name in names]
        return parameters, [p.grad for p in parameters if p.grad is not None]


def _muon(weight: nn.Parameter, momentum: Tensor, lr: float) -> None:
    """A step along the orthogonalised Nesterov gradient, from filters kept at unit norm."""
    assert weight.grad is not None
    momentum.mul_(MUON_MOMENTUM).add_(weight.grad)
    x = weight.grad.add(momentum, alpha=MUON_MOMENTUM).reshape(len(weight), -1)
    x = x / (x.norm() + 1e-7)
    # Newton–Schulz, with Jordan's coefficients: three rounds bring the singular values near 1.
    # They run on the Gram matrix, which is nine times smaller than a layer of 3×3 filters.
    gram, factors = x @ x.T, []
    for later in (2, 1, 0):
        factors.append(factor := torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315))
        factor.diagonal().add_(3.4445)
        gram = factor @ gram @ factor if later else gram
    x = torch.linalg.multi_dot([*reversed(factors), x])
    weight.mul_(len(weight) ** 0.5 / weight.norm().clamp(min=1e-7)).sub_(
        x.view(weight.shape), alpha=lr
    )
