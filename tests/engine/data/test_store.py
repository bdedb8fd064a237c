import os
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

from engine.config.options import Config
from engine.data import store
from engine.data.decode import decode
from engine.data.sources import open_source
from engine.geometry import Geometry
from tests.engine.data.sources.layouts import lay_out, opened
from tests.helpers import write_classes, write_image

SMALL = Geometry(8, 8)


def test_the_cache_names_bad_files_and_notices_changed_ones(tmp_path):
    root = write_classes(tmp_path / "data", {"a": 2, "b": 1})
    rows = np.arange(3)
    broken = root / "a/1.png"
    broken.write_bytes(broken.read_bytes()[:200])
    first = store.cached(open_source(Config(data=str(root))), rows, SMALL)
    assert list(first.unreadable) == [1]
    assert "truncated" in first.unreadable[1]

    def must_not_decode(*progress):
        raise AssertionError

    assert (
        store.cached(open_source(Config(data=str(root))), rows, SMALL, must_not_decode).read(rows)
        == first.read(rows)
    ).all()
    os.utime(write_image(root / "b/0.png", 2), (1, 1))
    assert (
        store.cached(open_source(Config(data=str(root))), rows, SMALL).read(rows[2:])[0]
        == decode(root / "b/0.png", SMALL)
    ).all()


def cached(progress=lambda *_: None):
    source = opened()
    return store.cached(source, np.arange(len(source.labels)), SMALL, progress)


def test_a_file_that_could_not_be_opened_is_tried_again(monkeypatch):
    lay_out("a/0.png b/0.png")

    def forbidding(file, geometry):
        if file.parent.name == "b":
            raise PermissionError(13, "Permission denied")
        return decode(file, geometry)

    with monkeypatch.context() as patch:
        patch.setattr(store, "decode", forbidding)
        assert cached().unreadable == {1: "Permission denied"}
    again = cached()
    assert again.unreadable == {}
    assert (again.read(np.array([1]))[0] == decode(Path("data/b/0.png"), SMALL)).all()


def test_swapped_folders_with_equal_names_sizes_and_times():
    lay_out("a/0.bmp b/0.bmp")
    for file in Path("data").glob("*/*"):
        os.utime(file, (1, 1))
    rows = np.arange(2)
    before = cached().read(rows)
    for old, new in (("a", "c"), ("b", "a"), ("c", "b")):
        Path("data", old).rename(Path("data", new))
    assert (cached().read(rows) == before[::-1]).all()


def test_a_killed_decode_is_cleared_away_and_a_live_one_is_not(monkeypatch, tmp_path):
    monkeypatch.setenv("LTUI_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "cache/decoded"
    folder.mkdir(parents=True)
    for name in ("killed.pixels", "live.pixels", ".partial-0123"):
        (folder / name).write_bytes(b"half")
    lay_out("a/0.png")
    with FileLock(folder / "live.lock"):
        cached()
    assert [file.name for file in folder.iterdir() if file.read_bytes() == b"half"] == [
        "live.pixels"
    ]


def test_a_stopped_decode_leaves_no_pixels(monkeypatch, tmp_path):
    def stop(*progress):
        raise KeyboardInterrupt

    monkeypatch.setenv("LTUI_CACHE", str(tmp_path / "cache"))
    lay_out("a/0.png")
    with pytest.raises(KeyboardInterrupt):
        cached(stop)
    assert {file.suffix for file in tmp_path.glob("cache/decoded/*")} <= {".lock"}
