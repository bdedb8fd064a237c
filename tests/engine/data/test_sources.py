import gzip
import io
import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torchvision
from PIL import Image
from sklearn.datasets import load_digits

from engine.config.options import Config
from engine.data import store
from engine.data.decode import decode
from engine.data.sources import open_source
from engine.data.splits import split_for_training
from engine.errors import InputError
from engine.geometry import Geometry
from tests.helpers import write_classes, write_image

SMALL = Geometry(8, 8)


def described(source):
    return sorted(
        (Path(path).name, source.classes[label], str(split))
        for path, label, split in zip(source.paths, source.labels, source.splits, strict=True)
    )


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


def test_clutter_is_neither_class_nor_image(tmp_path):
    root = write_classes(
        tmp_path / "data", {"cat": 1, "dog": 1, ".ipynb_checkpoints": 1, "__MACOSX": 1}
    )
    for name in (".DS_Store", "._a.jpg", "Thumbs.db"):
        (root / "cat" / name).write_bytes(b"\0")
    (root / "README.txt").write_text("Photos of pets")
    write_image(root / "dog" / "deep" / "B.JPG")
    assert described(open_source(Config(data=str(root)))) == [
        ("0.png", "cat", "train"),
        ("0.png", "dog", "train"),
        ("B.JPG", "dog", "train"),
    ]


def test_labels_follow_the_training_names(tmp_path):
    write_classes(tmp_path / "Training", {"a": 2, "b": 2, "c": 2})
    write_classes(tmp_path / "valid", {"c": 1, "aa": 1})
    write_classes(tmp_path / "test_set", {"b": 1})
    (tmp_path / "valid" / "a").mkdir()
    source = open_source(Config(data=str(tmp_path)))
    splits = split_for_training(source, np.arange(len(source.labels)), Config())
    assert splits.classes == ["a", "b", "c"]
    assert (splits.labels_of("val").tolist(), splits.labels_of("test").tolist()) == ([2], [1])


def test_a_class_may_be_called_train(tmp_path):
    assert open_source(
        Config(data=str(write_classes(tmp_path, {"bus": 1, "train": 1})))
    ).classes == [
        "bus",
        "train",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "path,label\nx 1.png,cat\ny.png,dog\n"),
        ("a.csv", "\ufeffMy photos;\r\n\r\nLabel;File Name\r\ncat;x 1.png\r\n;\r\n dog ;y.png\r\n"),
        ("a.csv", ",path,label\n0,x 1.png,cat\n1,y.png,dog\n2,./y.png,dog\n"),
        ("a.csv", "x 1.png,cat\ny.png,dog\n"),
        ("a[0].tsv", "image\tclass\nx 1.png\tcat\ny.png\tdog"),
        ("a.txt", "x 1.png cat\n\ny.png dog\n"),
    ],
)
def test_lists_as_people_save_them(tmp_path, name, text):
    write_image(tmp_path / "x 1.png")
    write_image(tmp_path / "y.png")
    Path(name).write_bytes(text.encode())
    assert described(open_source(Config(data=name))) == [
        ("x 1.png", "cat", "train"),
        ("y.png", "dog", "train"),
    ]


def test_a_list_per_split_never_puts_a_file_in_two(tmp_path):
    write_classes(tmp_path, {"n": 4})
    Path("ImageNet_LT_train.txt").write_text("n/0.png 0\nn/1.png 1\n")
    Path("ImageNet_LT_test.txt").write_text("n/1.png 1\nn/2.png 0\n")
    assert described(open_source(Config(data="."))) == [
        ("0.png", "0", "train"),
        ("1.png", "1", "train"),
        ("2.png", "0", "test"),
    ]
    Path("ImageNet_LT_test.txt").write_text("n/1.png 0\nn/2.png 0\n")
    with pytest.raises(InputError, match="two labels"):
        open_source(Config(data="."))


def test_kaggles_flat_imagenet(tmp_path):
    for number in (1, 2):
        write_image(tmp_path / f"ILSVRC/Data/CLS-LOC/val/v{number}.JPEG")
    Path("LOC_val_solution.csv").write_text(
        "ImageId,PredictionString\nv1,n02 1 2 3 4 n02 5 6 7 8\nv2,n01 1 2 3 4 \n"
    )
    assert described(open_source(Config(data="."))) == [
        ("v1.JPEG", "n02", "val"),
        ("v2.JPEG", "n01", "val"),
    ]
    assert len(open_source(Config(data="ILSVRC")).labels) == 2
    write_classes(tmp_path / "imagenet-r", {"n03": 3})
    assert open_source(Config(data="imagenet-r")).classes == ["n03"]


def test_a_table_beside_class_folders(tmp_path):
    for split in ("train", "test"):
        write_classes(tmp_path / "data" / split, {"a": 1, "b": 1})
    rows = "train/a/0.png,x\ntrain/b/0.png,y\n"
    Path("data/notes.csv").write_text(f"path,camera\n{rows}")
    assert open_source(Config(data="data")).splits.tolist() == ["train"] * 2 + ["test"] * 2
    Path("data/notes.csv").write_text(f"path,label\n{rows}")
    source = open_source(Config(data="data"))
    assert source.classes == ["x", "y"]
    assert source.notes == ["Left out folders that notes.csv has nothing of: test"]


def test_hugging_face_parquet(tmp_path):
    files = [write_image(tmp_path / "raw" / f"{n}.png", n) for n in range(5)]
    metadata = {
        "huggingface": json.dumps({"info": {"features": {"label": {"names": ["z", "y", "x"]}}}})
    }
    (tmp_path / "set/data").mkdir(parents=True)
    for split, labels in (("train", [2, 0, -1, 1, 1]), ("validation", [0] * 5)):
        table = pa.table(
            {"image": [{"bytes": f.read_bytes(), "path": None} for f in files], "label": labels},
            metadata=metadata,
        )
        pq.write_table(table, f"set/data/{split}-00000-of-00001.parquet", row_group_size=2)
    source = open_source(Config(data="set"))
    assert (source.classes, source.labels[:4].tolist()) == (["z", "y", "x"], [2, 0, 1, 1])
    assert source.splits.tolist() == ["train"] * 4 + ["val"] * 5
    assert source.fetch(2) == files[3].read_bytes()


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


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        (encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (encoded(Image.new("RGB", (8, 8), (0, 0, 255)).quantize()), (0, 0, 255)),
        (encoded(Image.new("RGBA", (8, 8), (0, 0, 0, 0))), (255, 255, 255)),
        (encoded(Image.new("I;16", (8, 8), 128 * 257)), (128, 128, 128)),
        (encoded(Image.new("L", (8, 8), 70)), (70, 70, 70)),
    ],
    ids=["cmyk", "palette", "alpha", "16-bit", "grey"],
)
def test_images_are_read_as_a_viewer_shows_them(data, shown):
    assert decode(data, SMALL)[4, 4] == pytest.approx(shown, abs=2)


def test_exif_rotation_is_applied():
    image, exif = Image.new("L", (8, 8)), Image.Exif()
    image.paste(255, (0, 0, 8, 4))
    exif[0x0112] = 6
    pixels = decode(encoded(image, "JPEG", exif=exif), SMALL)
    assert (pixels[6, 7, 0] > 200, pixels[1, 0, 0] < 50) == (True, True)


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


def test_ids_find_their_files_and_keep_their_other_columns(tmp_path):
    for name in "abd":
        write_image(tmp_path / f"images/{name}.jpg")
    Path("images.csv").write_text("image,sender,label\na,7,cat\nc,8,cat\nb,,dog\n")
    source = open_source(Config(data="."))
    assert described(source) == [("a.jpg", "cat", "train"), ("b.jpg", "dog", "train")]
    assert source.columns["sender"].tolist() == ["7", ""]
