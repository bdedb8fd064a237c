import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from engine.config.options import Config
from engine.data.sources import open_source
from tests.engine.data.sources.layouts import lay_out, opened, refused, spelled
from tests.helpers import write_image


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


def write_shard(name, names=None, image="image", **columns):
    """Write a shard whose 'images' are their own file's name and row."""
    file = Path("data", name)
    file.parent.mkdir(parents=True, exist_ok=True)
    rows = len(next(iter(columns.values())))
    cells = [{"bytes": f"{name}#{row}".encode(), "path": None} for row in range(rows)]
    features = {column: {"names": n, "_type": "ClassLabel"} for column, n in (names or {}).items()}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({image: cells, **columns}, metadata=metadata), file)


def labelled(source):
    return [f"{source.classes[n]}:{s}" for n, s in zip(source.labels, source.splits, strict=True)]


@pytest.mark.parametrize("name", ["{}/train-00000-of-00001.parquet", "{}/train/0000.parquet"])
def test_configs_are_not_merged(name):
    for config in ("full", "cropped"):
        write_shard(name.format(config), label=[0, 1])
    assert "several configs: cropped, full" in refused()
    assert len(opened("data/full").labels) == 2


@pytest.mark.parametrize("name", ["data/{}-00000-of-00001-9f2c.parquet", "default/{}/0000.parquet"])
def test_an_unknown_split_never_trains(name):
    for label, split in enumerate(("train", "partial-test", "ood", "test_shifted")):
        write_shard(name.format(split), label=[label])
    source = opened()
    assert labelled(source) == ["1:test", "0:train"]
    assert source.notes[1].endswith("ood, test_shifted")


def test_a_split_column_and_a_pool_of_parts():
    write_shard("part-0.parquet", label=[0, 1], split=["train", "ood"], site=["a", "b"])
    write_shard("part-1.parquet", label=[1, 2], split=["Test", "train"], site=[None, "d"])
    source = opened()
    assert labelled(source) == ["0:train", "1:test", "2:train"]
    assert source.fetch(2) == b"part-1.parquet#1"
    assert source.columns["site"].tolist() == ["a", "", "d"]


def test_each_shard_is_read_by_its_own_names():
    write_shard("test.parquet", {"label": ["owl", "cat"]}, label=[0, 1])
    write_shard("train.parquet", {"label": ["cat", "crane", "crane", "owl"]}, label=[2, 1, 3])
    source = opened()
    assert source.classes == ["cat", "crane", "crane", "owl"]
    assert source.labels.tolist() == [3, 0, 2, 1, 3]


@pytest.mark.parametrize(
    "test", [{"rock": [-1, -1]}, {"rock": pa.nulls(2, pa.int64())}, {"light": ["day", "dusk"]}]
)
def test_a_class_label_of_any_name_and_a_test_shard_without_labels(test):
    names = {"rock": ["marl", "tuff"]}
    write_shard("train.parquet", names, "photo", rock=[1, 0], light=["day", "day"])
    write_shard("test.parquet", names, "photo", **test)
    source = opened()
    assert labelled(source) == ["tuff:train", "marl:train"]
    assert source.notes[1] == "Left out 2 unlabelled images"


def test_two_class_labels_need_the_flag():
    write_shard(
        "train.parquet", {"rock": ["marl", "tuff"], "age": ["old"]}, rock=[1, 0], age=[0, 0]
    )
    assert "--label-column 'rock'" in refused()
    source = opened(label_column="rock")
    assert (source.classes, source.columns["age"].tolist()) == (["marl", "tuff"], ["old", "old"])


def test_several_labels_are_refused():
    write_shard("train.parquet", labels=[[0], [0, 1]])
    assert "several labels" in refused()


def test_parquet_that_lists_files_or_merely_lies_beside_them():
    lay_out("x/a.png y/b.png")
    pq.write_table(pa.table({"loss": [0.5, 0.25]}), "data/history.parquet")
    assert opened().classes == ["x", "y"]
    pq.write_table(pa.table({"path": ["x/a.png", "y/b.png"], "label": [4, 5]}), "data/l.parquet")
    assert spelled(opened()) == "x/a.png:4:train y/b.png:5:train"
