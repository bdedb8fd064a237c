"""Models from timm, torchvision, transformers, open_clip and the user's own code."""

import importlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import floor
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from ..config.options import Config
from ..config.recipes import SMALL_IMAGE
from ..errors import InputError, first_line, missing_extra
from ..geometry import Geometry, Preprocessing
from .names import LIBRARY_PREFIXES, is_factory
from .processors import imitate

IMAGENET = Preprocessing(Geometry(224, 224, 3, 256), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


class UnavailableError(InputError):
    """Weights that cannot be downloaded."""


@dataclass(frozen=True)
class Order:
    config: Config
    native: Geometry
    classes: Sequence[str]
    download: bool

    @property
    def name(self) -> str:
        return self.config.model.split(":", 1)[1]


@dataclass(frozen=True)
class Loaded:
    module: nn.Module
    preprocessing: Preprocessing
    classes: Sequence[str] | None = None


def load(order: Order) -> Loaded:
    model = order.config.model
    if is_factory(model):
        return _factory(order)
    try:
        return LIBRARIES[model.split(":")[0]](order)
    except InputError:
        raise
    except Exception as error:  # each library and each of its HTTP clients has its own kinds
        raise UnavailableError(f"cannot get {model}: {first_line(error)}") from None


def _timm(order: Order) -> Loaded:
    import timm

    if not order.name.startswith(("hf-hub:", "hf_hub:", "local-dir:")) and not timm.is_model(
        order.name
    ):
        raise InputError(
            f"timm has no model '{order.name}'; timm.list_models(pretrained=True) lists them"
        )
    try:
        # Transformers must be built for their image size; convolutional models refuse the argument.
        size: dict[str, Any] = (
            {"img_size": order.config.image_size} if order.config.image_size else {}
        )
        module = timm.create_model(order.name, pretrained=order.download, **size)
    except TypeError:
        module = timm.create_model(order.name, pretrained=order.download)
    settings: Any = module.pretrained_cfg
    headless = getattr(module, "num_classes", None) == 0
    if headless and order.config.checkpoint:
        getattr(module, "reset_classifier")(1)  # noqa: B009
    elif headless:
        module = nn.Sequential(module, nn.Linear(getattr(module, "head_hidden_size"), 1))  # noqa: B009
    return Loaded(module, _from_timm_settings(settings), settings.get("label_names"))


def _from_timm_settings(settings: dict[str, Any]) -> Preprocessing:
    channels, height, width = settings["input_size"]
    resize = floor(min(height, width) / settings.get("crop_pct", 1))
    interpolation = settings.get("interpolation", "bilinear")
    squash = settings.get("crop_mode") == "squash"
    geometry = Geometry(height, width, channels, resize, interpolation, squash)
    return Preprocessing(
        geometry, tuple(settings.get("mean", [0.0])), tuple(settings.get("std", [1.0]))
    )


AS_PUBLISHED: dict[str, dict[str, Any]] = {
    "inception_v3": {"transform_input": True, "init_weights": False},
    "googlenet": {"transform_input": True, "init_weights": False, "aux_logits": False},
}
"""What torchvision changes in these networks only when it loads their weights itself."""


def _torchvision(order: Order) -> Loaded:
    from torchvision import models

    name, _, version = order.name.partition("/")
    if name not in models.list_models(models):
        raise InputError(
            f"torchvision has no classifier '{name}'; torchvision.models.list_models() lists them"
        )
    weights = models.get_model_weights(name)[version or "DEFAULT"]
    # A user's checkpoint was not trained with the recipe of torchvision's latest weights.
    published = bool(version) or not order.config.checkpoint
    options = AS_PUBLISHED.get(name, {}) if published else {}
    module = models.get_model(name, weights=weights if order.download else None, **options)
    preset = weights.transforms()
    size = preset.crop_size[0]
    geometry = Geometry(size, size, 3, preset.resize_size[0], preset.interpolation.value)
    own = Preprocessing(geometry, tuple(preset.mean), tuple(preset.std))
    return Loaded(module, own if published else IMAGENET)


def _transformers(order: Order) -> Loaded:
    transformers = _extra("transformers", "hf")
    options = {"trust_remote_code": False}
    processor = transformers.AutoImageProcessor.from_pretrained(order.name, **options)
    module, report = transformers.AutoModelForImageClassification.from_pretrained(
        order.name, output_loading_info=True, dtype=torch.float32, **options
    )
    preprocessing, faithful = imitate(processor)
    if not faithful and not order.config.crop:
        raise InputError(
            f"{order.config.model} resizes images in a way that ltui cannot repeat; choose one"
            " with --crop and --image-size"
        )
    names = [name for _, name in sorted(module.config.id2label.items())]
    # A backbone published without a head gets a random one, which names no classes.
    return Loaded(module, preprocessing, [] if report["missing_keys"] else names)


class _ZeroShot(nn.Module):
    """CLIP's image tower, then its text embeddings times the logit scale as a linear head."""

    def __init__(self, visual: nn.Module, weight: Tensor) -> None:
        super().__init__()
        self.visual = visual
        self.head = nn.Linear(weight.shape[1], len(weight), bias=False)
        self.head.weight = nn.Parameter(weight.contiguous())

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(nn.functional.normalize(self.visual(images), dim=-1))
        return logits


def _clip(order: Order) -> Loaded:
    open_clip = _extra("open_clip", "clip")
    architecture, _, weights = order.name.partition("/")
    if not weights:
        raise InputError(
            "name a CLIP model as clip:ARCH/WEIGHTS, such as clip:ViT-B-16/laion400m_e31"
        )
    # Left alone, open_clip runs OpenAI's weights and others with the wrong activation.
    quick = open_clip.get_pretrained_cfg(architecture, weights).get("quick_gelu", False)
    model = open_clip.create_model(
        architecture, weights, force_quick_gelu=quick, require_pretrained=True
    ).eval()
    tokenizer = open_clip.get_tokenizer(architecture)
    # The seven prompts that OpenAI found to do as well as all eighty.
    text = open_clip.build_zero_shot_classifier(
        model, tokenizer, list(order.classes), open_clip.SIMPLE_IMAGENET_TEMPLATES
    )
    settings = open_clip.get_model_preprocess_cfg(model)
    side = settings["size"] if isinstance(settings["size"], int) else settings["size"][0]
    geometry = Geometry(
        side, side, 3, side, settings["interpolation"], settings["resize_mode"] == "squash"
    )
    module = _ZeroShot(model.visual, (text.T * model.logit_scale.exp()).detach())
    return Loaded(module, Preprocessing(geometry, tuple(settings["mean"]), tuple(settings["std"])))


def _factory(order: Order) -> Loaded:
    spec = order.config.model
    try:
        make = getattr(importlib.import_module(spec.split(":")[0]), order.name)
        takes_classes = "num_classes" in inspect.signature(make).parameters
        module = make(num_classes=len(order.classes)) if takes_classes else make()
    except Exception as error:  # the user's own code
        raise InputError(
            f"cannot build {spec}: {type(error).__name__}: {first_line(error)}"
        ) from None
    if not isinstance(module, nn.Module):
        raise InputError(f"{spec} returned a {type(module).__name__}, not a torch.nn.Module")
    if settings := getattr(module, "pretrained_cfg", None):
        return Loaded(module, _from_timm_settings(settings))
    first = next((layer for layer in module.modules() if isinstance(layer, nn.Conv2d)), None)
    channels = first.in_channels if first else order.native.channels
    if max(order.native.height, order.native.width) <= SMALL_IMAGE:
        return Loaded(module, Preprocessing(replace(order.native, channels=channels)))
    return Loaded(
        module, IMAGENET if channels == 3 else Preprocessing(replace(IMAGENET.geometry, channels=1))
    )


def _extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise missing_extra(module, extra) from None


LIBRARIES: dict[str, Callable[[Order], Loaded]] = dict(
    zip(LIBRARY_PREFIXES, (_timm, _torchvision, _transformers, _clip), strict=True)
)
