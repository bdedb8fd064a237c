"""The TOML files that come with ltui."""

from pathlib import Path

from ..text import natural_order

FOLDER = Path(__file__).parent.parent / "presets"


def preset_files(kind: str = "") -> dict[str, Path]:
    """By name: the presets of `ltui run`, or with a `kind`, those of 'eval' or 'sweeps'."""
    names = natural_order([file.stem for file in (FOLDER / kind).glob("*.toml")])
    return {name: FOLDER / kind / f"{name}.toml" for name in names}
