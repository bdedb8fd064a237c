import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import torch

from engine.analysis import keys
from engine.errors import InputError

from .forms import ANSWERS, IDS, ROCKS, P, Y, assert_gives, per_class, read, saved

NAMED = {"label": ROCKS[Y]}
NOISE = np.random.default_rng(1).random((len(Y), 3))
RANKED = np.sort(P)[:, ::-1]


@pytest.mark.parametrize(
    "columns",
    [
        NAMED | per_class("{}", 100 * P),
        NAMED | per_class("{}") | {"width": 100 + Y},
        NAMED | per_class("{}_prob") | {"max_prob": P.max(1), "true_prob": P[:, 0]},
        NAMED | per_class("P({})"),
        NAMED | per_class("prob_class_{}"),
        {"label": np.array([*"apz"])[Y]} | per_class("{}_prob", names="apz"),
        {"label": [str(torch.tensor(y)) for y in Y]} | per_class("class_{}_prob", names=range(3)),
        NAMED | per_class("confidence({})"),
        NAMED | per_class("prob_{}") | {"prob_max": P.max(1)},
        NAMED | per_class("logit_{}") | {"pred": ROCKS[ANSWERS]},
        NAMED | per_class("logit_{}", np.log(P) + 3) | per_class("prob_{}"),
        NAMED | per_class("prob_{}", np.log(P)),
        NAMED | per_class("{}", names=range(3)),
        {"truth": ROCKS[Y], ".pred_class": ROCKS[ANSWERS]} | per_class(".pred_{}"),
        {"label": ROCKS[ANSWERS], "ground_truth": ROCKS[Y]} | per_class("prob_{}"),
        {"class": ANSWERS, "target": Y} | per_class("prob_{}"),
        {"label": Y, "class_name": ROCKS[Y]} | per_class("prob_{}"),
        {"label": Y} | per_class("{}"),
        {"label": Y + 1} | per_class("prob_{}", names=range(3)),
        {"label": Y + 1} | per_class("p{}", names=range(1, 4)),
        {"label": Y} | per_class("y_pred_{}", names=range(1, 4)),
        {"label": [f"{y:.18e}" for y in Y], "probs": P.tolist()},
        {"label": Y, "y_pred": list(P)},
        {"label": Y, "output": [str(torch.tensor(row)) for row in P]},
        {"label": Y, "scores": [str(list(row)) for row in P]},
        {"label": Y, "probs": [";".join(map(str, row)) for row in P]},
        {"label": np.eye(3, dtype=int)[Y].tolist(), "probs": P.tolist()},
        per_class("true_{}", np.eye(3, dtype=int)[Y]) | per_class("prob_{}"),
    ],
    ids=",".join,
)
def test_every_shape_of_table_gives_the_same_outputs(columns):
    assert_gives(read(saved(columns)))


def test_records_and_workbooks_give_the_same_outputs():
    rows = list(zip(ROCKS[Y].tolist(), P.tolist(), strict=True))
    lines = (json.dumps({"label": y, "probs": dict(zip(ROCKS, p, strict=True))}) for y, p in rows)
    Path("a.jsonl").write_text("\n".join(lines))
    Path("a.json").write_text(json.dumps({"labels": Y.tolist(), "probs": P.tolist()}, indent=1))
    book = openpyxl.Workbook()
    for row in [["Rocks"], ["label", *ROCKS], *([y, *p] for y, p in rows)]:
        book.active.append(row)
    book.save("a.xlsx")
    for name in ("a.jsonl", "a.json", "a.xlsx"):
        assert_gives(read(Path(name)))


def test_the_reading_is_told_in_one_line():
    columns = {"id": IDS, "ground_truth": ROCKS[Y], "site": IDS} | per_class("prob_{}", 100 * P)
    assert read(saved(columns)).notes == [
        "Read labels: ground_truth; scores: prob_* (probabilities, in percent); not used: site"
    ]


@pytest.mark.parametrize(
    ("columns", "message", "flags"),
    [
        (
            {"label": np.roll(Y, 1), "target": Y} | per_class("prob_{}"),
            "'label' and 'target' differ.*--label-column target",
            {"label_column": "target"},
        ),
        (
            {"label": ANSWERS, "expert": Y} | per_class("prob_{}"),
            "--label-column expert",
            {"label_column": "expert"},
        ),
        (
            NAMED | per_class("prob_{}") | per_class("p_{}", P[::-1]),
            r"--score-columns 'prob_\*'",
            {"score_columns": "prob_*"},
        ),
        (
            NAMED | per_class("logit_{}", NOISE) | per_class("prob_{}"),
            "not the softmax.*--scores probs",
            {"scores": "probs"},
        ),
        (
            NAMED | per_class("{}", np.log(P)) | {"width": 100 + Y},
            "no label is width.*--ignore",
            {"ignore": "width"},
        ),
        (
            {"label": Y, "pred": np.roll(ANSWERS, 1)} | per_class("prob_{}"),
            "pred, data row .* best score.*--ignore pred",
            {"ignore": "pred"},
        ),
        (
            {"label": Y} | per_class("{}", P[:, [1, 2, 0]], ROCKS[[1, 2, 0]]),
            "mixed up.*--classes",
            {"classes": "gneiss,marl,tuff"},
        ),
        (
            {"label": Y} | per_class("{}", np.log(P)[:, ::-1], "cba"),
            "no scores or predictions.*--score-columns",
            {"score_columns": "a,b,c"},
        ),
        (
            {"label": Y, "set": np.where(Y, "a", "b")} | per_class("prob_{}"),
            "named val or test.*--ignore",
            {"ignore": "set"},
        ),
    ],
)
def test_a_refusal_names_the_flag_that_settles_it(columns, message, flags):
    with pytest.raises(InputError, match=message):
        read(saved(columns))
    assert_gives(read(Path("a.csv"), **flags))


@pytest.mark.parametrize(
    ("columns", "flags", "message"),
    [
        ({"label": Y} | per_class("{}", NOISE, ["age", "width", "height"]), {}, "no scores"),
        ({"label": Y} | per_class("score_{}", NOISE, ["blur", "light", "size"]), {}, "no scores"),
        ({"label": Y, "prob": P.max(1)}, {}, "needs the predictions"),
        ({"label": Y, "pred": ANSWERS, "score": 9 * P.max(1)}, {}, "outside 0 to 1"),
        ({"label": Y, "pred": ANSWERS}, {"scores": "logits"}, "there are none"),
        ({"label": Y, "probs": P.tolist()}, {"score_class": "1"}, "there is none"),
        ({"label": Y, "probs": P.tolist()}, {"ignore": "x"}, "nothing is named 'x'"),
        ({"label": Y, "probs": P.tolist()}, {"prediction_column": "x"}, "unknown column 'x'"),
        ({"label": Y, "probs": ["[0.1 ... 0.9]"] * len(Y)}, {}, "printed in full"),
        ({"label": [*ROCKS[Y][1:], "NA"], "pred": ROCKS[Y]}, {}, "row 300: 'NA' looks like"),
        ({"label": [*Y[1:], ""], "pred": Y}, {}, "label, data row 300: is empty"),
        ({"label": Y + 1, "pred": ANSWERS}, {}, "mixed up"),
        ({"label": Y, "pred": ANSWERS, "prob": P[range(len(Y)), Y]}, {}, "true class's"),
        ({"label": Y, "pred_0": ANSWERS, "pred_1": Y, "pred_2": Y}, {}, "whole numbers"),
        ({"label": Y, "preds": np.argsort(-P).tolist()}, {}, "several classes on each row"),
        ({"label": ["a", "b", "a;b"], "pred": ["a", "b", "a"]}, {}, "several labels"),
        ({"label": Y, "pred": ANSWERS, "epoch": np.sort(Y)}, {}, "3 epochs"),
        ({"label": Y} | per_class("prob_{}", NOISE), {}, "its own sigmoid"),
        (
            {"label": Y, "pred_1": ANSWERS} | per_class("prob_{}", RANKED, range(1, 4)),
            {},
            "--prediction-column pred_1 --confidence-column prob_1",
        ),
    ],
)
def test_what_cannot_be_read_is_refused(columns, flags, message):
    with pytest.raises(InputError, match=message):
        read(saved(columns), **flags)


@pytest.mark.parametrize("scale", [None, 1, 100])
def test_predictions_need_no_confidences(scale):
    confidence = {"confidence": scale * P.max(1)} if scale else {}
    outputs = read(saved({"y_true": ROCKS[Y], "y_pred": ROCKS[ANSWERS]} | confidence)).outputs
    assert outputs.classes == ROCKS.tolist()
    assert (outputs.arrays[keys.samples("test", "predictions")] == ANSWERS).all()
    confidences = outputs.arrays.get(keys.samples("test", "confidences"))
    assert confidences == (pytest.approx(P.max(1)) if scale else None)


def test_a_flag_picks_one_of_several_answers():
    path = saved({"label": Y, "pred_0": ANSWERS, "pred_1": Y, "pred_2": Y})
    arrays = read(path, prediction_column="pred_0").outputs.arrays
    assert (arrays[keys.samples("test", "predictions")] == ANSWERS).all()


def test_predictions_name_the_columns_of_a_list():
    names = ROCKS[[2, 0, 1]]
    imported = read(saved({"label": names[Y], "pred": names[ANSWERS], "probs": P.tolist()}))
    assert imported.outputs.classes == names.tolist()
    assert_gives(imported)


def test_imagenet_is_named_from_numbers_ids_or_names():
    columns = {"label": ["n01443537", "n02012849"], "pred": ["goldfish", "tench, Tinca tinca"]}
    for table in (columns, {"label": [1, 134], "pred": [1, 0]}):
        outputs = read(saved(table), classes="imagenet").outputs
        assert outputs.classes[:2] == ["tench", "goldfish"]
        assert len(set(outputs.classes)) == 1000
        assert outputs.arrays[keys.samples("test", "labels")].tolist() == [1, 134]
        assert outputs.arrays[keys.samples("test", "predictions")].tolist() == [1, 0]
