import os

import numpy as np
import pytest

from engine.data.identities import of_texts
from engine.training import feature_cache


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
    for age, model in enumerate(["new", "old"]):
        features(tmp_path / model, [1], [])
        (piece,) = (tmp_path / model).iterdir()
        os.utime(piece, (0, 100 - age))
    monkeypatch.setattr(feature_cache, "CACHE_BYTES", piece.stat().st_size)
    feature_cache.evict(tmp_path)
    assert [piece.parent.name for piece in tmp_path.glob("*/*.npz")] == ["new"]
