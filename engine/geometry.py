"""How an image file becomes a model's input, as values that a run records."""

from dataclasses import dataclass

ValueRange = tuple[float, float]
"""The values that become black and white."""


@dataclass(frozen=True)
class Geometry:
    """Resize the short side to `resize`, then crop the centre; with no `resize`, just stretch."""

    height: int
    width: int
    channels: int = 3
    resize: int | None = None
    interpolation: str = "bilinear"
    squash: bool = False
    """Resize both sides to `resize`, whatever the image's shape."""
    floor_crop: bool = False
    """Round the crop's corner down, as transformers does, not to even, as torchvision does."""
    torch_resize: bool = False
    """Resize with torchvision, as transformers does: it rounds differently from Pillow."""
    draft: bool = False
    """Let JPEG decode at a reduced size: several times faster, and slightly different."""
    value_range: ValueRange | None = None
    """For images of more than eight bits. Without it, they are read as a viewer shows them."""

    def __post_init__(self) -> None:
        # JSON gives a list back, and a geometry is compared, hashed and used as a cache's key.
        if self.value_range is not None:
            black, white = self.value_range
            object.__setattr__(self, "value_range", (float(black), float(white)))

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.channels

    def __str__(self) -> str:
        size = f"{self.height}×{self.width}"
        colour = "grey" if self.channels == 1 else "RGB"
        if self.value_range:
            black, white = self.value_range
            colour += (
                f", values above 8 bits scaled from {black:.7g} (black) to {white:.7g} (white)"
            )
        if self.resize is None:
            return f"{colour}, {self.interpolation} resize to {size}"
        sides = "both sides" if self.squash else "the short side"
        return (
            f"{colour}, {self.interpolation} resize of {sides} to {self.resize}, centre crop {size}"
        )


@dataclass(frozen=True)
class Preprocessing:
    """From an image file to a model's input."""

    geometry: Geometry
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)

    def __str__(self) -> str:
        mean, std = (", ".join(f"{v:.3g}" for v in values) for values in (self.mean, self.std))
        return f"{self.geometry}, mean {mean}, std {std}"
