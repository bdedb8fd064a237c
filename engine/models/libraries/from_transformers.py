"""`hf:NAME`: a classifier or a bare backbone from transformers."""

from typing import Any

import torch
from torch import Tensor, nn

from ...errors import InputError, listing
from ...geometry import Geometry
from .loading import LibraryModel, ModelRequest, cached_revision, import_extra
from .processors import imitate


def load(request: ModelRequest) -> LibraryModel:
    """Load a model and its image processor, neither of which may bring code of its own."""
    transformers = import_extra("transformers", "hf")
    name, options = request.name, {"revision": request.revision, "trust_remote_code": False}
    settings = transformers.AutoConfig.from_pretrained(name, **options)
    processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
    revision = request.revision or cached_revision(name, "config.json")
    preprocessing, faithful = imitate(processor)
    if not faithful and not request.config.crop:
        raise InputError(
            f"{request.config.model} resizes images in a way that ltui cannot repeat; choose one"
            " with --crop and --image-size"
        )
    if type(settings) not in transformers.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING:
        backbone = _backbone(transformers.AutoModel, settings, request, preprocessing.geometry)
        return LibraryModel(backbone, preprocessing, [], revision)
    module, missing = _pretrained(transformers.AutoModelForImageClassification, settings, request)
    names = [label for _, label in sorted(module.config.id2label.items())]
    # A backbone published without a head gets a random one, which names no classes.
    return LibraryModel(module, preprocessing, [] if missing else names, revision)


def _pretrained(auto_class: Any, settings: Any, request: ModelRequest) -> tuple[Any, list[str]]:
    """Load a model, and list the weights that were not published and so are random."""
    options = {"dtype": torch.float32, "trust_remote_code": False}
    if request.blank:
        return auto_class.from_config(settings, **options), []
    module, report = auto_class.from_pretrained(
        request.name, revision=request.revision, output_loading_info=True, **options
    )
    return module, sorted(report["missing_keys"])


class _Pooled(nn.Module):
    """Gives one vector for each image: the model's own, or else the mean of its last layer."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(pixel_values=images)
        pooled: Tensor | None = getattr(output, "pooler_output", None)
        if pooled is not None:
            return pooled.flatten(1)
        hidden: Tensor = output.last_hidden_state
        is_map = hidden.ndim == 4
        return hidden.mean(dim=(2, 3) if is_map else 1)


@torch.no_grad()
def _backbone(
    auto_class: Any, settings: Any, request: ModelRequest, geometry: Geometry
) -> nn.Module:
    """Load a model that has no classification class, and give it a head of one output."""
    model, missing = _pretrained(auto_class, settings, request)
    if missing:
        raise InputError(f"{request.config.model} has no weights for {listing(missing, 4)}")
    # A masked autoencoder would hide most of each image, at random.
    if hasattr(model.config, "mask_ratio"):
        model.config.mask_ratio = 0.0
    pooled = _Pooled(getattr(model, "vision_model", model)).eval()
    _, width = pooled(torch.zeros(1, geometry.channels, geometry.height, geometry.width)).shape
    return nn.Sequential(pooled, nn.Linear(width, 1))
