import gzip
from pathlib import Path

import numpy as np
import pytest
import torchvision
from sklearn.datasets import load_digits

from engine.config.options import Config
from engine.data import store
from engine.data.sources import open_source
from engine.errors import InputError
from tests.engine.data.sources.layouts import opened, refused


def test_embedded_digits_are_scikit_learns():
    source, digits = open_source(Config(data="digits")), load_digits()
    ours = sorted(
        zip(
            source.labels.tolist(),
            np.rint(source.pixels / 255 * 16).reshape(-1, 64).tolist(),
            strict=True,
        )
    )
    assert ours == sorted(zip(digits.target.tolist(), digits.data.tolist(), strict=True))


def test_keras_layouts_all_read_alike():
    x = np.random.default_rng(0).integers(256, size=(6, 5, 5, 3)).astype(np.uint8)
    y = np.array([1, 2, 10] * 2)
    for images, labels in (
        (x, y),
        (x / 255, y[:, None]),
        (x.transpose(0, 3, 1, 2), y.astype(float)),
    ):
        np.savez("data.npz", x_train=images, y_train=labels)
        source = open_source(Config(data="data.npz"))
        assert (source.pixels == x).all()
        assert (source.classes, source.labels.tolist()) == (["1", "2", "10"], [0, 1, 2] * 2)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x_train": np.zeros((4, 64)), "y_train": np.zeros(4)}, r"shape \(4, 64\)"),
        ({"x_train": np.zeros((4, 8, 8)), "y_train": np.zeros(3)}, "each of 4 images"),
        ({"x_train": np.full((4, 8, 8), -1.0), "y_train": np.zeros(4)}, "normalised"),
        ({"logits": np.zeros((4, 2))}, "ltui import"),
        ({"x_train": np.array([{}])}, "Python objects"),
    ],
)
def test_bad_arrays_are_refused(arrays, message):
    np.savez("data.npz", **arrays)
    with pytest.raises(InputError, match=message):
        open_source(Config(data="data.npz"))


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_idx_files_read_as_torchvision_reads_them(suffix):
    rng = np.random.default_rng(0)
    for split, count in (("train", 6), ("t10k", 3)):
        images = rng.integers(256, size=(count, 5, 4))
        labels = np.arange(count) % 3
        for name, values in (("images-idx3", images), ("labels-idx1", labels)):
            header = bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes()
            content = header + values.astype("u1").tobytes()
            Path(f"plain-{name}-{split}").write_bytes(content)
            file = Path(f"{split}-{name}-ubyte{suffix}")
            file.write_bytes(gzip.compress(content) if suffix else content)
    source = open_source(Config(data="."))
    expected = torchvision.datasets.mnist.read_image_file
    assert (source.pixels[6:, ..., 0] == expected("plain-images-idx3-t10k").numpy()).all()
    assert source.splits.tolist() == ["train"] * 6 + ["test"] * 3
    assert source.labels.tolist() == [0, 1, 2] * 3
    file.write_bytes(file.read_bytes()[:-12] if suffix else content[:-1])
    with pytest.raises(InputError, match=r"t10k-labels.* is (damaged|cut short)"):
        open_source(Config(data="."))


def test_a_download_is_kept_and_offline_says_what_to_do(monkeypatch, tmp_path):
    class Mock:
        classes = ("0 - zero", "1 - one")

        def __init__(self, root, train, download):
            self.data = np.zeros((4 if train else 2, 8, 8), np.uint8)
            self.targets = [0, 1] * (2 if train else 1)

    def offline(*arguments, **options):
        raise RuntimeError("Error downloading train-images:\nno route")

    monkeypatch.setenv("LTUI_CACHE", str(tmp_path))
    monkeypatch.setattr(torchvision.datasets, "MNIST", offline)
    with pytest.raises(InputError, match="local copy with --data PATH"):
        open_source(Config(data="mnist"))
    monkeypatch.setattr(torchvision.datasets, "MNIST", Mock)
    assert open_source(Config(data="mnist")).classes == ["0", "1"]
    monkeypatch.setattr(torchvision.datasets, "MNIST", offline)
    assert open_source(Config(data="mnist")).splits.tolist() == ["train"] * 4 + ["test"] * 2


def test_medmnist():
    x, y = np.arange(96, dtype=np.uint8).reshape(6, 4, 4), np.arange(6)[:, None] % 3
    arrays = {
        "train_images": x[:4],
        "train_labels": y[:4],
        "val_images": x[4:],
        "val_labels": y[4:],
    }
    np.savez("data.npz", **arrays, ood_images=x, ood_labels=y)
    source = opened("data.npz")
    assert (source.pixels[..., 0] == x).all()
    assert source.labels.tolist() == [0, 1, 2, 0, 1, 2]
    assert source.splits.tolist() == ["train"] * 4 + ["val"] * 2
    assert "ood_images" in source.notes[1]
    assert "--label-column" in refused("data.npz", label_column="y")

    np.savez("data.npz", **arrays, x_train=x)
    assert "both train_images and x_train" in refused("data.npz")
    np.savez("data.npz", train_images=x, train_labels=np.ones((6, 14), int))
    assert "several labels" in refused("data.npz")


@pytest.mark.parametrize(("black", "kind"), [(3000, np.uint16), (-1000, np.int16), (300, float)])
def test_deep_arrays_take_their_scale_from_train(black, kind):
    train = black + np.repeat([0, 51, 510, 510], 4).reshape(1, 4, 4).repeat(2, axis=0)
    test = train + 102
    y = np.arange(2)
    np.savez("data.npz", x_train=train.astype(kind), y_train=y, x_test=test.astype(kind), y_test=y)
    source = opened("data.npz")
    assert store.native_geometry(source).value_range == (black, black + 510)
    assert source.pixels[[0, 2], :, 0, 0].tolist() == [[0, 26, 255, 255], [51, 76, 255, 255]]
