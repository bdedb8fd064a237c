import io
import os
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import save_file
from scipy.special import softmax

from engine.analysis.evaluation import Evaluator
from engine.analysis.method import Method
from engine.api import analyse
from engine.errors import InputError
from engine.importing.arrays import from_arrays
from engine.importing.files import from_file
from engine.importing.proposal import ImportFlags
from engine.importing.saving import summary
from tests.helpers import evaluator_of, long_tailed, ltui, report, row


def imported(path, **flags):
    return Evaluator(from_file(Path(path), ImportFlags(**flags)).outputs)


def answers(evaluator):
    predictions = evaluator.predictions(Method(), "test")
    outputs = evaluator.outputs
    names = [
        [outputs.classes[n] for n in numbers]
        for numbers in (outputs.labels("test"), predictions.answers)
    ]
    return *names, predictions.confidence.round(4).tolist()


def test_each_array_unlocks_its_methods():
    arrays = long_tailed(features=True)
    plain = [key for key in arrays if key.startswith(("val_l", "test_l"))]

    def classifiers(*more):
        return [
            family.classifier
            for family in evaluator_of({k: arrays[k] for k in (*plain, *more)}).repertoire.families
        ]

    assert classifiers() == ["joint"]
    assert classifiers("train_counts") == ["joint", "logit-adjust"]
    assert classifiers("weight") == ["joint", "tau-norm"]
    np.savez("all.npz", **{key: value for key, value in arrays.items() if "logits" not in key})
    ltui("import", "all.npz")
    results = report("all")
    assert len({r["classifier"] for r in results["rows"]}) == 7
    assert (
        row(results)["accuracy"]
        == (arrays["test_logits"].argmax(1) == arrays["test_labels"]).mean()
    )


def test_heads_are_never_scored_on_the_features_that_they_were_fitted_on():
    arrays = {
        k: v for k, v in long_tailed(features=True).items() if k.startswith(("train", "weight"))
    }
    assert {r["classifier"] for r in analyse(arrays).report()["rows"]} == {
        "joint",
        "tau-norm",
        "logit-adjust",
    }


def test_all_array_formats_agree():
    tensors = {key: torch.tensor(value) for key, value in long_tailed().items()}
    tensors["test_logits"] = tensors["test_logits"].bfloat16()
    torch.save(tensors, "a.pt")
    save_file(tensors, "a.safetensors")
    np.savez(
        "a.npz",
        **{"_".join(k.split("_")[::-1]) if "_l" in k else k: v.float() for k, v in tensors.items()},
    )
    assert (
        answers(imported("a.pt"))
        == answers(imported("a.safetensors"))
        == answers(imported("a.npz"))
    )


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_no_file_runs_code():
    torch.save({"logits": Trap()}, "a.pt")
    np.savez("a.npz", logits=np.array([Trap()]))
    for name in ("a.pt", "a.npz"):
        with pytest.raises(InputError, match="run code"):
            imported(name)
    assert not Path("sprung").exists()


def test_a_huge_array_is_refused_from_its_header():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f4", "fortran_order": False, "shape": (10**6, 10**6)}
    )
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("logits.npy", header.getvalue())
    with pytest.raises(InputError, match="the limit is"):
        imported("a.npz")


def changed(key, change):
    arrays = long_tailed(features=True)
    return arrays | {key: change(arrays[key].copy())}


def at_row_7(value):
    def change(array):
        array[7] = value
        return array

    return change


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (changed("val_logits", at_row_7(np.nan)), "val_logits, row 7.*NaN"),
        (changed("test_features", at_row_7(np.inf)), "test_features, row 7.*infinity"),
        (changed("test_labels", at_row_7(10)), r"test_labels, row 7.*'10' is not a class \(0 to 9"),
        (changed("test_labels", at_row_7(-1)), "test_labels, row 7"),
        (
            changed("val_labels", lambda a: a[1:]),
            "val_labels has 599 rows, but val_features has 600",
        ),
        (changed("weight", np.transpose), "transposed"),
        (changed("weight", lambda a: a[::-1]), "val_logits, row 0.*does not match"),
        (changed("train_counts", lambda a: a[1:]), "one count for each of 10"),
        ({"probs": [[2.0, -1.0]], "labels": [0]}, "not a probability"),
        ({"scores": [[0.5, 0.25]], "labels": [0]}, "--scores logits"),
        ({"logits": [[0.5, 0.5]]}, "no labels"),
        (
            {
                k.replace("val", "a").replace("test", "b"): v
                for k, v in long_tailed(features=True).items()
            },
            "named val or test",
        ),
        (
            {k: v for k, v in long_tailed().items() if k != "test_logits"},
            "test_labels cannot be scored",
        ),
        ({"logits": np.eye(2), "labels": ["dog", "cat"]}, "--classes"),
        ({"predictions": np.arange(50_001), "labels": np.arange(50_001)}, "the limit is"),
    ],
)
def test_bad_arrays_name_the_array_and_row(arrays, message):
    with pytest.raises(InputError, match=message):
        evaluator_of(arrays)


def test_a_refused_file_leaves_no_run(runs):
    np.savez("a.npz", logits=[[np.nan, 0]], labels=[0])
    assert len(ltui("import", "a.npz", status=2).stderr.splitlines()) == 1
    assert not list(runs.glob("*"))


@pytest.mark.parametrize(
    "text",
    [
        "label,prob_cat,prob_dog\ncat,0.75,0.25\ncat,0.4,0.6\n",
        (
            "\ufeffResults of 3"
            " May\r\n\r\nLabel;Prob_cat;Prob_dog\r\ncat;0,75;0,25\r\n;;\r\ncat;0,4;0,6\r\n"
        ),
        ",label,dog,cat\n0,cat,0.25,0.75\n1,cat,0.6,0.4\n",
        "Unnamed: 0\tTRUE LABEL\tp_cat\tp_dog\tloss\n0\t0\t75%\t25%\t0.3\n1\t0\t40%\t60%\t0.9\n",
        f"id,y_true,logit_cat,logit_dog\n9,cat,{np.log(3)},0\n8,cat,-1,{np.log(1.5) - 1}\n",
        'target, pred, confidence\n"cat", cat, 0.75\n\ncat, dog, 0.6',
    ],
)
def test_tables_as_people_save_them(text):
    Path("a.csv").write_bytes(text.encode())
    assert answers(imported("a.csv")) == (["cat", "cat"], ["cat", "dog"], [0.75, 0.6])


def test_numbered_columns_keep_their_class_in_any_order():
    z = np.random.default_rng(0).normal(size=(30, 12))
    columns = {f"logit_{c}": z[:, c] for c in sorted(range(12), key=str)}
    pq.write_table(pa.table({"label": np.arange(30) % 12, **columns}), "wide.parquet")
    pq.write_table(
        pa.table({"label": np.arange(30) % 12, "probs": list(softmax(z, axis=1))}), "list.parquet"
    )
    assert answers(imported("wide.parquet")) == answers(imported("list.parquet"))
    assert answers(imported("wide.parquet"))[1] == [str(c) for c in z.argmax(axis=1)]


def test_flags_name_unusual_columns_and_a_column_names_splits():
    Path("a.csv").write_text("answer,o1,o2,split\n0,0.75,0.25,Valid\n1,0.5,0.25,test\n")
    evaluator = imported("a.csv", scores="logits", label_column="answer", score_columns="o*")
    assert evaluator.outputs.splits == ["val", "test"]
    assert evaluator.predictions(Method(), "test").confidence == pytest.approx(
        [1 / (1 + np.exp(-0.25))]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,a,b\na,0.2,0.3\nb,0.1,0.1\n", "logits or probabilities"),
        ("answer,a,b\na,1,2\n", "no label column among: answer, a, b"),
        ("label,logit_0,logit_1\n0,1,2\n1,oops,2\n", "'logit_0', data row 2 is 'oops'"),
        ("label,logit_0,logit_1\n0,1,2\n1,2\n", "Expected 3 columns, got 2: 1,2"),
        ("label,logit_0,logit_1\n", "no rows"),
        ("label,pred,conf\ndog,DOG,0.9\ncat,cat,0.8\n", "'DOG' and 'dog' may be one class"),
    ],
)
def test_ambiguous_tables_say_why(text, message):
    Path("a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        imported("a.csv")


def test_names_saved_as_bytes_keep_their_accents():
    names = np.array(["café".encode(), b"tea"])
    given = {"logits": np.eye(2), "labels": names, "classes": names, "paths": names}
    outputs = from_arrays(given).outputs
    assert outputs.classes == outputs.paths("test", [0, 1]) == ["café", "tea"]


def test_lws_is_not_promised_without_the_weight():
    arrays = long_tailed(features=True)
    del arrays["weight"]
    assert "Classifiers: joint, logit-adjust, crt, ncm, lda" in summary(from_arrays(arrays))
