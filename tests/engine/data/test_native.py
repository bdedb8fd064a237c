import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engine.data import store
from engine.data.decode import decode
from engine.geometry import Geometry
from tests.engine.data.sources.layouts import opened
from tests.helpers import write_image


def save(name, values, **options):
    Path("data", name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(Path("data", name), **options)


def bands(dark, bright, kind):
    return np.repeat([dark, bright], 128).reshape(16, 16).astype(kind)


@pytest.mark.parametrize(
    ("dark", "bright", "kind"),
    [
        (0, 4000, np.uint16),
        (7600, 7700, np.uint16),
        (-900, 300, np.int32),
        (0.001, 0.002, np.float32),
    ],
)
def test_one_scale_comes_from_train_and_survives_json(dark, bright, kind):
    middle = dark + (bright - dark) / 5
    save("train/a/0.tif", bands(dark, middle, kind))
    save("train/b/0.tif", bands(middle, bright, kind))
    save("test/a/0.tif", bands(middle, 2 * bright, kind))
    source = opened()
    native = store.native_geometry(source)
    assert native.value_range == pytest.approx((dark, bright))
    assert f"to {bright:g} (white)" in str(native)
    recorded = Geometry(**json.loads(json.dumps(asdict(native))))
    assert (recorded, hash(recorded)) == (native, hash(native))
    found = [decode(source.fetch(row), recorded)[[0, -1], 0, 0].tolist() for row in range(3)]
    assert found == [[0, 51], [51, 255], [51, 255]]


def test_hot_pixels_gaps_and_a_saturated_image_do_not_set_the_scale():
    for number in range(60):
        values = bands(100, 300, np.float32)
        values[0, :2], values[1] = (60_000, np.nan), -9999
        save(f"a/{number}.tif", values, tiffinfo={42113: "-9999"})
    save("a/glare.tif", bands(60_000, 60_000, np.float32))
    assert store.native_geometry(opened()).value_range == (100, 300)


def test_images_that_fill_their_range_look_as_in_a_viewer():
    save("a/0.png", bands(20 * 257, 200 * 257, np.uint16))
    source = opened()
    native = store.native_geometry(source)
    assert decode(source.fetch(0), native)[[0, -1], 0, 0].tolist() == [20, 200]


def test_one_colour_image_among_many_grey_keeps_its_colour():
    for number in range(520):
        save(f"a/{number:03}.png", np.zeros((4, 4), np.uint8))
    assert store.native_geometry(opened()) == Geometry(4, 4, 1)
    write_image(Path("data/a/001.png"), size=(4, 4))
    assert store.native_geometry(opened()) == Geometry(4, 4, 3)
