"""How much of each image the model sees."""

from dataclasses import replace

from ..config.options import Config
from ..geometry import Geometry
from ..models.factory import Model

MUCH_CROPPED = 1 / 3


def framed(
    model: Model, config: Config, native: Geometry, notes: list[str], *, training: bool
) -> Model:
    """Have a model that is to be trained see the whole image, since a crop can cut the subject off.

    A trained model keeps the preprocessing that it knows, with a note if that removes much.
    """
    geometry = model.preprocessing.geometry
    if training and not config.benchmark and config.crop is None:
        whole = replace(model.preprocessing, geometry=replace(geometry, resize=None))
        return replace(model, preprocessing=whole)
    if (removed := share_cropped(geometry, native)) > MUCH_CROPPED:
        notes.append(
            f"The centre crop removes {removed:.0%} of a typical image"
            f" ({native.width}×{native.height}); the model cannot see what lies near the edges"
        )
    return model


def share_cropped(geometry: Geometry, native: Geometry) -> float:
    """The share of the area of an image like `native` that falls outside the crop."""
    if geometry.resize is None:
        return 0
    short, long = sorted((native.height, native.width))
    elongation = 1 if geometry.squash else long / short
    return max(1 - geometry.height * geometry.width / (geometry.resize**2 * elongation), 0)
