"""Small data sets, written from a few words."""

from pathlib import Path

import pytest

from engine.config.options import Config
from engine.data.sources import open_source
from engine.errors import InputError
from tests.helpers import write_image


def lay_out(images="", tables=None):
    """Write images, named between spaces, and text files, under data/."""
    for seed, name in enumerate(images.split()):
        write_image(Path("data", name), seed=seed)
    for name, text in (tables or {}).items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text(text)


def opened(data="data", **flags):
    return open_source(Config(data=data, **flags))


def refused(data="data", **flags):
    with pytest.raises(InputError) as caught:
        opened(data, **flags)
    return str(caught.value)


def described(source):
    return sorted(
        (Path(path).name, source.classes[label], str(split))
        for path, label, split in zip(source.paths, source.labels, source.splits, strict=True)
    )


def spelled(source):
    """Spell a source as sorted words of path:class:split, with paths from data/."""
    rows = zip(source.paths, source.labels, source.splits, strict=True)
    root = Path("data").absolute()
    return " ".join(
        sorted(f"{Path(p).relative_to(root)}:{source.classes[n]}:{split}" for p, n, split in rows)
    )
