"""`torchvision:NAME`, or `torchvision:NAME/WEIGHTS`."""

from ...errors import InputError
from ...geometry import Geometry, Preprocessing
from .loading import IMAGENET, LibraryModel, ModelRequest

AS_PUBLISHED = {
    "inception_v3": {"transform_input": True, "init_weights": False},
    "googlenet": {"transform_input": True, "init_weights": False, "aux_logits": False},
}
"""What torchvision changes in these networks only when it loads their weights itself."""


def load(request: ModelRequest) -> LibraryModel:
    """Build a torchvision classifier, with the preprocessing of its weights."""
    from torchvision import models

    name, _, version = request.name.partition("/")
    if name not in models.list_models(models):
        raise InputError(
            f"torchvision has no classifier '{name}'; torchvision.models.list_models() lists them"
        )
    weights = models.get_model_weights(name)[version or "DEFAULT"]
    # A user's checkpoint was not trained with the recipe of torchvision's latest weights.
    published = bool(version) or not request.config.checkpoint
    options = AS_PUBLISHED.get(name, {}) if published else {}
    module = models.get_model(name, weights=weights if request.download else None, **options)
    preset = weights.transforms()
    (size,), (resize,) = preset.crop_size, preset.resize_size
    geometry = Geometry(size, size, 3, resize, preset.interpolation.value)
    own = Preprocessing(geometry, tuple(preset.mean), tuple(preset.std))
    return LibraryModel(module, own if published else IMAGENET)
