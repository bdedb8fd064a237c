"""Other libraries' models, with small random weights, against those libraries' own pipelines."""

import json
from argparse import Namespace
from pathlib import Path

import numpy as np
import open_clip
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from engine.config.evaluations import plan
from engine.config.options import Config
from engine.data.augment import to_float
from engine.data.decode import decode
from engine.data.sources import open_source
from engine.errors import InputError
from engine.geometry import Geometry
from engine.models import classes, factory
from engine.models.network import Extractor
from engine.models.processors import imitate
from engine.runs import catalog, control
from engine.training.pipeline import run_model
from engine.training.prepare import prepare
from engine.training.reporter import Reporter, StoppedError
from tests.helpers import ltui, report, row, write_classes, write_image

PHOTO = Geometry(301, 250)
OWN_MODEL = """
from torch import nn

class Flatten(nn.Module):
    def forward(self, x):
        return x.view(x.size(0), -1)

def make(num_classes=2):
    layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(2), Flatten()]
    return nn.Sequential(*layers, nn.Linear(32, num_classes))
"""


@pytest.fixture
def photo(tmp_path):
    return write_image(tmp_path / "photo.png", size=PHOTO.shape[:2])


@torch.no_grad()
def our_logits(photo, names=("a", "b"), **options):
    model = factory.build(Config(**options), PHOTO, names)
    return model.network.eval()(
        to_float(torch.tensor(decode(photo, model.preprocessing.geometry))[None])
    )


@pytest.mark.parametrize(
    "name", ["resnet10t", "test_vit", "convnext_atto", "convnextv2_atto.fcmae"]
)
def test_timm_logits_match_timm(photo, name):
    model = timm.create_model(name, num_classes=7).eval()
    torch.save(
        {
            "epoch": 3,
            "args": Namespace(lr=0.1),
            "state_dict": {f"module._orig_mod.{k}": v for k, v in model.state_dict().items()},
        },
        "w.pt",
    )
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(Image.open(photo))[None])
    assert torch.allclose(
        our_logits(photo, model=f"timm:{name}", checkpoint="w.pt"), expected, atol=1e-4
    )


def test_torchvision_logits_match_torchvision_and_a_mismatch_names_keys(photo):
    model = torchvision.models.resnet18().eval()
    torch.save(model.state_dict(), "w.pt")
    expected = model(
        torchvision.models.ResNet18_Weights.DEFAULT.transforms()(Image.open(photo))[None]
    )
    assert torch.allclose(
        our_logits(photo, model="torchvision:resnet18", checkpoint="w.pt"), expected, atol=1e-4
    )
    with pytest.raises(InputError, match=r"missing: layer1\.2\.conv1\.weight"):
        our_logits(photo, model="torchvision:resnet34", checkpoint="w.pt")


def test_transformers_logits_match_transformers(photo):
    config = transformers.ViTConfig(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        image_size=32,
    )
    model = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    model.save_pretrained("vit")
    processor.save_pretrained("vit")
    expected = model(**processor(Image.open(photo), return_tensors="pt")).logits
    assert torch.allclose(our_logits(photo, model="hf:vit"), expected, atol=1e-6)


@pytest.mark.parametrize(
    "family", ["ConvNext", "PoolFormer", "EfficientNet", "Levit", "DeiT", "Bit"]
)
def test_a_processor_of_transformers_is_imitated(photo, family):
    processor = getattr(transformers, f"{family}ImageProcessor")()
    ours, faithful = imitate(processor)
    expected = processor(Image.open(photo), return_tensors="np")["pixel_values"][0]
    assert faithful
    found = (decode(photo, ours.geometry) / 255 - ours.mean) / ours.std
    assert np.abs(found - expected.transpose(1, 2, 0)).max() < 1e-3


def test_a_processor_that_cannot_be_imitated_is_known():
    padded, _ = imitate(transformers.MobileViTImageProcessor(do_flip_channel_order=False))
    assert padded.std == (1, 1, 1)
    assert not imitate(transformers.BitImageProcessor(do_resize=False))[1]
    with pytest.raises(InputError, match="reorders colours"):
        imitate(transformers.MobileViTImageProcessor())


def test_googlenet_is_rebuilt_as_its_published_weights_build_it():
    model = torchvision.models.googlenet(transform_input=True, aux_logits=False, init_weights=False)
    found = factory.build(Config(model="torchvision:googlenet"), PHOTO, "ab", weights=False)
    module = found.network.backbone.stem.module
    assert module.transform_input
    assert module.state_dict().keys() == model.state_dict().keys() - {"fc.weight", "fc.bias"}


@pytest.mark.parametrize("quick", [False, True])
def test_clip_logits_match_open_clip(photo, monkeypatch, quick):
    vision = {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16}
    text = {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1}
    Path("tiny.json").write_text(
        json.dumps({"embed_dim": 8, "vision_cfg": vision, "text_cfg": text})
    )
    open_clip.add_model_config("tiny.json")
    model, _, transform = open_clip.create_model_and_transforms("tiny", force_quick_gelu=quick)
    torch.save(model.eval().state_dict(), "clip.pt")
    published = {"tag": {"file": "clip.pt", "quick_gelu": quick}}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "tiny", published)
    prompts = [
        [template(name) for template in open_clip.SIMPLE_IMAGENET_TEMPLATES]
        for name in ("cat", "dog")
    ]
    texts = torch.stack(
        [
            model.encode_text(open_clip.get_tokenizer("tiny")(p), normalize=True).mean(0)
            for p in prompts
        ]
    )
    image = model.encode_image(transform(Image.open(photo))[None], normalize=True)
    expected = model.logit_scale.exp() * image @ nn.functional.normalize(texts).T
    assert torch.allclose(
        our_logits(photo, ("cat", "dog"), model="clip:tiny/tag"), expected, atol=1e-4
    )


def matched(tmp_path, folders, outputs=1000, **options):
    source = open_source(
        str(write_classes(tmp_path / "data", dict.fromkeys(folders, 1), size=(4, 4)))
    )
    matching = classes.match(source, Config(**{"model": "timm:any", **options}), outputs, None)
    return dict(zip(source.classes, matching.outputs[matching.numbers].tolist(), strict=True)), len(
        matching.classes
    )


@pytest.mark.parametrize(
    ("options", "expected", "scored"),
    [
        ({}, {"n01443537": 1}, 1000),
        ({}, {"0": 0, "1": 1, "2": 2, "10": 10}, 1000),
        ({"subset": True}, {"goldfish": 1, "Tiger_shark": 3}, 2),
        ({"checkpoint": "w.pt", "outputs": 4}, {"0": 0, "1": 1, "10": 2, "2": 3}, 4),
        (
            {"checkpoint": "w.pt", "outputs": 4, "classes": "0,1,2,10"},
            {"0": 0, "1": 1, "2": 2, "10": 3},
            4,
        ),
    ],
)
def test_folders_map_to_the_right_outputs(tmp_path, options, expected, scored):
    assert matched(tmp_path, expected, **options) == (expected, scored)


def test_an_empty_folder_keeps_its_place_in_a_checkpoints_order(tmp_path):
    (tmp_path / "data/b").mkdir(parents=True)
    assert matched(tmp_path, "ac", 3, checkpoint="w.pt") == ({"a": 0, "c": 2}, 3)


def test_imagenet_r_is_selected_before_the_softmax(tmp_path):
    mapping, scored = matched(tmp_path, classes._synsets("r"))
    assert (scored, sorted(mapping.values())[:5]) == (200, [1, 2, 4, 6, 8])


def test_an_ambiguous_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="no single output named crane"):
        matched(tmp_path, ["crane", "goldfish"])


def test_the_papers_preset_has_its_four_models_and_crop():
    evaluations = plan("beyond-accuracy", [], ["a", "b"], {})
    assert len({evaluation.stem for evaluation in evaluations}) == 8
    assert evaluations[0].request["crop"] == 224 / 256
    assert evaluations[3].published["ImageNet-R"] == {"accuracy": 0.778, "ece": 0.073}


def test_the_users_own_model_is_tuned_in_one_command_and_never_run_unasked(tmp_path):
    Path("mine.py").write_text(OWN_MODEL)
    scope = {}
    exec(OWN_MODEL, scope)
    model = scope["make"](3).eval()
    torch.save({"model": model.state_dict()}, "w.pt")
    write_classes(tmp_path / "data/train", {"a": 20, "b": 6, "c": 2})
    write_classes(tmp_path / "data/val", {"a": 5, "b": 5, "c": 5})
    ltui("eval", "--model", "mine:make", "--checkpoint", "w.pt", "--data", "data", "--name", "a")
    outputs, results = catalog.find("a").outputs(), report("a")
    images = torch.stack(
        [
            torchvision.transforms.ToTensor()(Image.open(p))
            for p in outputs.paths("test", np.arange(12))
        ]
    )
    assert outputs.arrays["model0/test/joint"] == pytest.approx(
        model(images).detach().numpy(), abs=1e-2
    )
    assert results["train_counts"] == [20, 6, 2]
    assert row(results, "ncm")["accuracy"] == 1
    assert ltui("predict", "a", "data/val/b/0.png", "--classifier", "ncm").stdout.split()[-2] == "b"
    stranger = {"XDG_STATE_HOME": str(tmp_path / "someone-else")}
    assert "--model mine:make" in ltui("export", "a", "-o", "m.pt2", status=2, env=stranger).stderr


def test_a_frozen_backbone_trains_only_its_head(tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), "w.pt")
    write_classes(tmp_path / "data", {"a": 40, "b": 20})
    flags = [
        "--model",
        "timm:test_resnet",
        "--checkpoint",
        "w.pt",
        "--image-size",
        32,
        "--dropout",
        0.2,
        "--epochs",
        2,
    ]
    said = ltui("run", "--data", "data", *flags, "--cutmix", 0.5).stderr
    assert "frozen" in said
    assert "do nothing for this model and optimiser: cutmix" in said
    saved, start = load_file(catalog.find("data").weights_path("model0")), torch.load("w.pt")
    kept = [name for name in start if not name.startswith("fc.")]
    assert any("running_var" in name for name in kept)
    assert all(torch.equal(saved[f"1.module.{name}"], start[name]) for name in kept)
    assert row(report("data"), "ncm", inference="mc-dropout")["accuracy"] == 1
    answer = json.loads(
        ltui("predict", "data", "data/b/0.png", "--json", "--classifier", "ncm").stdout
    )
    assert answer[0]["class"] == "b"


def test_fine_tuning_changes_the_backbone_and_exports_it(tmp_path):
    start = timm.create_model("test_resnet").state_dict()
    torch.save(start, "w.pt")
    write_classes(tmp_path / "data", {"a": 40, "b": 20})
    flags = "--model timm:test_resnet --checkpoint w.pt --image-size 32 --finetune --shifts none"
    ltui("run", "--data", "data", *flags.split())
    run = catalog.find("data")
    moved = (
        load_file(run.weights_path("model0"))["1.module.conv1.0.weight"] - start["conv1.0.weight"]
    )
    assert 0 < moved.abs().max() < 0.01
    assert run.outputs().shifts == []
    first = run.outputs().paths("test", [0])[0]
    answer = ltui(
        "predict", "data", first, "--json", "--classifier", "joint", "--calibrator", "none"
    )
    logits = torch.tensor(run.outputs().arrays["model0/test/joint"][0])
    assert json.loads(answer.stdout)[0]["confidence"] == pytest.approx(
        logits.softmax(0).max().item(), abs=1e-4
    )


def test_an_interrupted_eval_goes_on_from_its_pieces(tmp_path, monkeypatch):
    torch.save(timm.create_model("test_resnet", num_classes=2).state_dict(), "w.pt")
    write_classes(tmp_path / "data", {"a": 30, "b": 30})
    (evaluation,) = plan(None, ["timm:test_resnet"], ["data"], {"checkpoint": "w.pt"})
    monkeypatch.setattr("engine.training.extract.PIECE_PERIOD", 0)
    scored, forward = [], Extractor.forward

    def counted(self, images):
        scored.append(len(images))
        if len(scored) == 4:
            raise StoppedError
        return forward(self, images)

    monkeypatch.setattr(Extractor, "forward", counted)
    with control.create("rough", "evaluated", evaluation.request) as writer:
        with pytest.raises(StoppedError):
            run_model(Reporter(writer))
        run_model(Reporter(writer))
    assert sum(scored) == 60 + scored[3], "only the batch in hand is done twice"
    with control.create("calm", "evaluated", evaluation.request) as writer:
        run_model(Reporter(writer))
    rough, calm = (catalog.find(name).outputs().features("test") for name in ("rough", "calm"))
    assert (rough == calm).all()
    with control.create("mixed", "evaluated", evaluation.request) as writer:
        prepare(Reporter(writer))
        torch.save(timm.create_model("test_resnet", num_classes=2).state_dict(), "w.pt")
        with pytest.raises(InputError, match=r"w\.pt has changed"):
            run_model(Reporter(writer))


def test_a_model_that_cannot_be_downloaded_says_so():
    with pytest.raises(InputError, match=r"cannot get timm:resnet10t"):
        factory.build(Config(model="timm:resnet10t"), PHOTO, ["a", "b"])
