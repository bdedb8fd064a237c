import os
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from engine.config.options import Config
from engine.data.identities import identify, of_texts
from engine.data.sources import open_source
from engine.geometry import Geometry
from engine.training import feature_cache
from engine.training.thumbnails import cached_thumbnails
from engine.types import silent
from tests.helpers import write_classes


def features(folder, numbers, computed, fail_after=None):
    """Each image's one feature is its number."""
    numbers = np.array(numbers)

    def compute(places):
        for place in places[:fail_after]:
            computed.append(int(numbers[place]))
            yield np.full((1, 1, 1), numbers[place], np.float32)
        if fail_after:
            raise KeyboardInterrupt

    identities = of_texts(map(str, numbers))
    return (
        feature_cache.cached_features(folder, identities, compute, lambda _: None).ravel().tolist()
    )


def test_only_new_images_are_computed_and_copies_once(tmp_path):
    computed = []
    assert features(tmp_path, [3, 1, 3, 2], computed) == [3, 1, 3, 2]
    assert features(tmp_path, [9, 2, 1, 9, 2], computed) == [9, 2, 1, 9, 2]
    assert computed == [3, 1, 2, 9]


def test_an_interruption_keeps_its_pieces_and_a_damaged_one_is_computed_again(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(feature_cache, "PIECE_PERIOD", -1)
    computed = []
    with pytest.raises(KeyboardInterrupt):
        features(tmp_path, range(5), computed, fail_after=3)
    piece = next(tmp_path.glob("*.npz"))
    piece.write_bytes(piece.read_bytes()[:100])
    assert features(tmp_path, range(5), computed) == [0, 1, 2, 3, 4]
    assert len(computed) == 6


def test_the_pieces_used_longest_ago_are_evicted(tmp_path, monkeypatch):
    monkeypatch.setenv("LTUI_CACHE", str(tmp_path))
    for age, model in enumerate(["new", "old"]):
        features(folder := feature_cache.shared_folder(model), [1], [])
        (piece,) = folder.iterdir()
        os.utime(piece, (0, 100 - age))
    monkeypatch.setattr(feature_cache, "CACHE_BYTES", piece.stat().st_size)
    feature_cache.shared_folder("another")
    assert [piece.parent.name for piece in tmp_path.rglob("*.npz")] == ["new"]


def test_thumbnails_are_decoded_once_and_unreadable_files_stay_named(tmp_path, monkeypatch):
    monkeypatch.setenv("LTUI_CACHE", str(tmp_path / "cache"))
    root = write_classes(tmp_path / "data", {"a": 3, "b": 2})
    Image.new("RGB", (16, 16)).save(root / "a" / "1.png")
    (root / "a" / "2.png").write_bytes(b"no image")
    source, rows, fetched = open_source(Config(data=str(root))), np.arange(5), []
    identities = identify(source, rows)
    counted = replace(source, fetch=lambda row: fetched.append(row) or source.fetch(row))
    for _ in range(2):
        fetched.clear()
        store = cached_thumbnails(counted, rows, identities, Geometry(16, 16), silent)
        assert store.unreadable == {2: "not an image"}
        assert (store.read(np.array([4])) == np.asarray(Image.open(root / "b" / "1.png"))).all()
    assert fetched == [1, 2]
