"""A method as one torch module: inputs in, calibrated probabilities out."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ..analysis.classifiers import CLASSIFIERS
from ..analysis.heads import Head
from ..analysis.outputs import MODEL, Outputs
from ..analysis.scores import PROBABILITY_FLOOR, Columns
from ..config.request import to_config
from ..geometry import Geometry
from ..models import factory
from ..models.names import allow_import
from ..models.network import Extractor, Views
from ..models.tensors import restore
from ..reporting.selection import Selected
from ..runs.folder import Run
from ..types import Floats


@dataclass(frozen=True)
class Affine:
    """scale · (a head's scores, or the inputs themselves) + bias, per class."""

    head: Head | None
    scale: Floats
    bias: Floats

    @classmethod
    def of(cls, head: Head | None, classes: int, *steps: Columns) -> "Affine":
        scale: Floats = np.ones(classes)
        bias: Floats = np.zeros(classes)
        if head is not None and head.bias is not None:
            bias += head.bias
        for step in steps:
            bias = step.apply(bias)
            scale = Columns(scale=step.scale).apply(scale)
        return cls(head, scale, bias)

    @property
    def weight(self) -> Floats:
        return np.diag(self.scale) if self.head is None else self.head.weight * self.scale[:, None]


def affine(
    outputs: Outputs, selected: Selected, member: str, *, from_features: bool, calibrated: bool
) -> Affine:
    classifier, calibration = CLASSIFIERS[selected.method.classifier], selected.fitted.calibration
    steps = [classifier.columns(outputs, member, selected.fitted.tau or 0)]
    if calibrated:
        steps += [calibration.columns, Columns(scale=np.array(1 / calibration.temperature))]
    head = outputs.head(member, classifier.head) if from_features else None
    return Affine.of(head, len(outputs.classes), *steps)


class _Layer(nn.Module):
    weight: Tensor
    bias: Tensor
    centre: Tensor | None

    def __init__(self, layer: Affine) -> None:
        super().__init__()
        centre = layer.head.centre if layer.head else None
        self.register_buffer("weight", _tensor(layer.weight if layer.head else layer.scale))
        self.register_buffer("bias", _tensor(layer.bias))
        self.register_buffer("centre", None if centre is None else _tensor(centre))

    def forward(self, x: Tensor) -> Tensor:
        if self.centre is not None:
            x = nn.functional.normalize(x - self.centre, dim=-1)
        return (x * self.weight if self.weight.ndim == 1 else x @ self.weight.T) + self.bias


class _Given(nn.Module):
    """The inputs of an imported run, as a single pass."""

    def __init__(self, *, probabilities: bool) -> None:
        super().__init__()
        self.probabilities = probabilities

    def forward(self, x: Tensor) -> Tensor:
        return (x.clamp(min=PROBABILITY_FLOOR).log() if self.probabilities else x)[None]


class Corrected(nn.Module):
    knots: Tensor | None

    def __init__(
        self,
        outputs: Outputs,
        selected: Selected,
        extractors: list[nn.Module],
        *,
        from_features: bool,
    ) -> None:
        super().__init__()
        calibration = selected.fitted.calibration
        members = outputs.members[selected.method.inference]
        self.averages = len(members) > 1
        self.extractors = nn.ModuleList(extractors)
        self.layers = nn.ModuleList(
            _Layer(
                affine(
                    outputs,
                    selected,
                    member,
                    from_features=from_features,
                    calibrated=not self.averages,
                )
            )
            for member in members[: len(extractors)]
        )
        cooling = Columns(scale=np.array(1 / calibration.temperature))
        self.calibrate = _Layer(Affine.of(None, len(outputs.classes), calibration.columns, cooling))
        knots = None
        if calibration.curve is not None:
            x, y = calibration.curve
            knots = torch.tensor(np.array([np.r_[-1, x, 2], np.r_[y[0], y, y[-1]]]))
        self.register_buffer("knots", knots)

    def forward(self, inputs: Tensor) -> Tensor:
        scores = torch.cat(
            [
                layer(extract(inputs))
                for extract, layer in zip(self.extractors, self.layers, strict=True)
            ]
        )
        logits = (
            self.calibrate(scores.softmax(2).mean(0).clamp(min=PROBABILITY_FLOOR).log())
            if self.averages
            else scores[0]
        )
        if self.knots is None:
            return logits.softmax(1)
        confidence, top = logits.double().softmax(1).max(1, keepdim=True)
        x, y = self.knots[0], self.knots[1]
        right = torch.searchsorted(x, confidence)
        mapped = y[right - 1].lerp(
            y[right], (confidence - x[right - 1]) / (x[right] - x[right - 1])
        )
        # A curve gives only the top class's probability. The others share the rest in proportion,
        # drawn towards even shares as far as it takes for none to pass the top.
        is_top = torch.arange(logits.shape[1], device=top.device) == top
        even = (1 - mapped) / (logits.shape[1] - 1)
        rest = (1 - mapped) * logits.double().masked_fill(is_top, -torch.inf).softmax(1)
        lead = (rest.amax(1, keepdim=True) - even).clamp(min=1e-12)
        kept = (0.9 * (mapped - even) / lead).clamp(max=1)
        return torch.where(is_top, mapped, even.lerp(rest, kept)).float()


@dataclass(frozen=True)
class Built:
    module: Corrected
    input: str
    """images, features, logits or probabilities."""
    example: Tensor
    geometry: Geometry | None = None


def for_arrays(outputs: Outputs, selected: Selected) -> Built:
    """From features where the outputs had them and the head is known; else from the scores."""
    head = outputs.head(MODEL, CLASSIFIERS[selected.method.classifier].head)
    if head is not None and outputs.features(outputs.fit_split) is not None:
        kind, width = "features", head.weight.shape[1]
    else:
        kind = "probabilities" if outputs.from_probabilities else "logits"
        width = len(outputs.classes)
    given = _Given(probabilities=kind == "probabilities")
    return Built(
        Corrected(outputs, selected, [given], from_features=kind == "features"),
        kind,
        torch.rand(2, width),
    )


def for_run(run: Run, outputs: Outputs, selected: Selected, model: str | None = None) -> Built:
    manifest, data = run.manifest(), run.data()
    if data["input"] != "images":
        return for_arrays(outputs, selected)
    allow_import(manifest, model)
    config = to_config(manifest["config"] | {k: data["preprocessing"][k] for k in ("mean", "std")})
    native = Geometry(**data["native"])
    geometry = Geometry(**data["preprocessing"]["geometry"])
    example = torch.rand(2, geometry.channels, geometry.height, geometry.width)
    inference = selected.method.inference
    views = Views(config.flip_average, config.shift_average)
    extractors: list[nn.Module] = []
    for member in outputs.members[inference] if inference == "ensemble" else [MODEL]:
        weights = run.weights_path(member)
        backbone = factory.build(
            config, native, outputs.classes[:2], weights=not weights.exists()
        ).network.backbone
        if weights.exists() or config.model in factory.BUILT_IN:
            restore(weights, backbone.state_dict())
        passes = config.mc_passes if inference == "mc-dropout" else 0
        extractors.append(Extractor(backbone, example, views, passes))
    return Built(
        Corrected(outputs, selected, extractors, from_features=True).eval(),
        "images",
        example,
        geometry,
    )


def _tensor(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
