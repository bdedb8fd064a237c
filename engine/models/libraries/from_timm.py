"""`timm:NAME`."""

from math import floor
from typing import Any, NotRequired, TypedDict

from torch import nn

from ...errors import InputError
from ...geometry import Geometry, Preprocessing
from .loading import REPOSITORY_PREFIXES, LibraryModel, ModelRequest, cached_revision


class PretrainedCfg(TypedDict):
    """What ltui reads of a timm model's `pretrained_cfg`."""

    hf_hub_id: NotRequired[str]
    input_size: tuple[int, int, int]
    crop_pct: NotRequired[float]
    crop_mode: NotRequired[str]
    interpolation: NotRequired[str]
    mean: NotRequired[tuple[float, ...]]
    std: NotRequired[tuple[float, ...]]
    label_names: NotRequired[list[str] | dict[str, str]]
    """In output order, or by output number where some outputs have no name."""


def load(request: ModelRequest) -> LibraryModel:
    """Build a timm model, with a head of one output if it was published without any."""
    import timm

    name, config = request.name, request.config
    if not name.startswith(REPOSITORY_PREFIXES) and not timm.is_model(name):
        raise InputError(
            f"timm has no model '{name}'; timm.list_models(pretrained=True) lists them"
        )
    module: Any
    options: dict[str, Any] = {"pretrained": request.download}
    if request.revision and name.startswith(REPOSITORY_PREFIXES):
        name = f"{name}@{request.revision}"
    elif request.revision:
        repository = timm.get_pretrained_cfg_value(name, "hf_hub_id")
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"{repository}@{request.revision}"}
    try:
        # Transformers must be built for their image size; convolutional models refuse the argument.
        size: dict[str, Any] = {"img_size": config.image_size} if config.image_size else {}
        module = timm.create_model(name, **options, **size)
    except TypeError:
        module = timm.create_model(name, **options)
    settings: PretrainedCfg = module.pretrained_cfg
    preprocessing = preprocessing_of(settings)
    revision = request.revision or cached_revision(
        settings.get("hf_hub_id", ""), "model.safetensors", "pytorch_model.bin", "config.json"
    )
    if getattr(module, "num_classes", None) != 0:
        return LibraryModel(module, preprocessing, _output_names(settings, module), revision)
    if config.checkpoint:
        module.reset_classifier(1)
    else:
        module = nn.Sequential(module, nn.Linear(module.head_hidden_size, 1))
    return LibraryModel(module, preprocessing, [], revision)


def _output_names(settings: PretrainedCfg, module: Any) -> list[str] | None:
    names = settings.get("label_names")
    if isinstance(names, dict):
        return [names.get(str(n), f"output {n}") for n in range(module.num_classes)]
    return names or None


def preprocessing_of(settings: PretrainedCfg) -> Preprocessing:
    """Give the preprocessing of timm's own evaluation transform."""
    channels, height, width = settings["input_size"]
    resize = floor(min(height, width) / settings.get("crop_pct", 1))
    interpolation = settings.get("interpolation", "bilinear")
    squash = settings.get("crop_mode") == "squash"
    geometry = Geometry(height, width, channels, resize, interpolation, squash)
    return Preprocessing(
        geometry, tuple(settings.get("mean", [0.0])), tuple(settings.get("std", [1.0]))
    )
