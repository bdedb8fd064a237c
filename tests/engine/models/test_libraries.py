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
from safetensors.torch import save_file
from torch import nn

from engine.config.options import Config
from engine.data.decode import decode
from engine.errors import InputError
from engine.models import factory
from engine.models.libraries import LIBRARIES
from engine.models.libraries.processors import imitate
from engine.models.names import LIBRARY_PREFIXES
from tests.engine.models.building import PHOTO, as_input, built, our_logits

TINY_VIT = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "image_size": 32,
    "patch_size": 16,
}
TINY_CLIP = {
    "embed_dim": 8,
    "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16},
    "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 1},
}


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
    theirs = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY_VIT))
    pixels = publish(theirs, photo)
    assert torch.allclose(our_logits(photo, model="hf:hub"), theirs(pixels).logits, atol=1e-6)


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
    Path("tiny.json").write_text(json.dumps(TINY_CLIP))
    open_clip.add_model_config("tiny.json")
    model, _, transform = open_clip.create_model_and_transforms("tiny", force_quick_gelu=quick)
    torch.save(model.eval().state_dict(), "clip.pt")
    published = {"tag": {"file": "clip.pt", "quick_gelu": quick}}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "tiny", published)
    found = our_logits(photo, ("cat", "dog"), model="clip:tiny/tag")
    assert torch.allclose(found, zero_shot(model, transform(Image.open(photo))), atol=1e-4)


def zero_shot(model, image):
    tokenize = open_clip.SimpleTokenizer(context_length=16)
    prompts = [
        [template(name) for template in open_clip.SIMPLE_IMAGENET_TEMPLATES]
        for name in ("cat", "dog")
    ]
    texts = torch.stack([model.encode_text(tokenize(p), normalize=True).mean(0) for p in prompts])
    features = model.encode_image(image[None], normalize=True)
    return model.logit_scale.exp() * features @ nn.functional.normalize(texts).T


def write_clip_repository(folder, settings=TINY_CLIP):
    folder.mkdir(parents=True)
    described = {"model_cfg": settings, "preprocess_cfg": {"mean": [0.2] * 3, "std": [0.4] * 3}}
    (folder / "open_clip_config.json").write_text(json.dumps(described))
    save_file(open_clip.CLIP(**TINY_CLIP).state_dict(), folder / "open_clip_model.safetensors")


@pytest.mark.parametrize("name", ["local-dir:cache/models--lab--bio/snapshots/0", "hf-hub:lab/bio"])
def test_clip_repositories_match_open_clip(photo, tmp_path, monkeypatch, name):
    repository = tmp_path / "cache/models--lab--bio"
    write_clip_repository(repository / "snapshots/0")
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    model, transform = open_clip.create_model_from_pretrained(name)
    expected = zero_shot(model.eval(), transform(Image.open(photo)))
    found = our_logits(photo, ("cat", "dog"), model=f"clip:{name}")
    assert torch.allclose(found, expected, atol=1e-4)
    with pytest.raises(InputError, match=f"clip:{name}"):
        built(model=name)


def test_a_clip_repository_without_weights_is_refused(tmp_path):
    write_clip_repository(tmp_path / "bio")
    Path("bio/open_clip_model.safetensors").unlink()
    with pytest.raises(InputError, match="could not be loaded"):
        built(model="clip:local-dir:bio")


def test_a_clip_repository_cannot_ask_for_its_own_code(tmp_path):
    text = TINY_CLIP["text_cfg"] | {"tokenizer_kwargs": {"trust_remote_code": True}}
    write_clip_repository(tmp_path / "bio", TINY_CLIP | {"text_cfg": text})
    with pytest.raises(InputError, match="would run code"):
        built(model="clip:local-dir:bio")


def publish(model, photo):
    """Save a transformers model as the folder 'hub', and return its processor's pixels."""
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    model.eval().save_pretrained("hub")
    processor.save_pretrained("hub")
    return processor(Image.open(photo), return_tensors="pt")["pixel_values"]


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("DINOv3ViT", TINY_VIT),
        ("DINOv3ConvNext", {"hidden_sizes": [4, 4, 8, 8], "depths": [1, 1, 1, 1]}),
        ("SiglipVision", TINY_VIT),
        ("CLIPVision", TINY_VIT),
    ],
)
def test_a_backbone_without_a_classification_class_gives_its_pooled_output(photo, family, options):
    settings = getattr(transformers, f"{family}Config")(**options)
    theirs = getattr(transformers, f"{family}Model")(settings)
    pixels = publish(theirs, photo)
    ours = built(model="hf:hub")
    features = ours.network.backbone.eval()(as_input(photo, ours))
    assert torch.allclose(features, theirs(pixels).pooler_output, atol=1e-5)
    assert ours.classes == []


def test_a_masked_autoencoder_sees_the_whole_image(photo):
    publish(transformers.ViTMAEModel(transformers.ViTMAEConfig(**TINY_VIT)), photo)
    ours = built(model="hf:hub")
    features = ours.network.backbone.eval()(as_input(photo, ours).expand(8, -1, -1, -1))
    assert features.std(0).max() < 1e-5


def test_transformers_distilled_logits_match_transformers(photo):
    theirs = transformers.DeiTForImageClassificationWithTeacher(transformers.DeiTConfig(**TINY_VIT))
    pixels = publish(theirs, photo)
    assert torch.allclose(our_logits(photo, model="hf:hub"), theirs(pixels).logits, atol=1e-6)


def test_a_head_that_was_not_published_names_no_classes(photo):
    publish(transformers.ViTModel(transformers.ViTConfig(**TINY_VIT, num_labels=1000)), photo)
    assert built(model="hf:hub").classes == []
    assert built(model="timm:convnextv2_atto.fcmae", weights=False).classes == []


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (["owl", "eel", "cat"], ["owl", "eel", "cat"]),
        ({2: "cat", 0: "owl"}, ["owl", "output 1", "cat"]),
    ],
)
def test_a_timm_repository_names_its_outputs(saved, expected):
    model = timm.create_model("test_resnet", num_classes=3)
    Path("hub").mkdir()
    save_file(model.state_dict(), "hub/model.safetensors")
    described = {"architecture": "test_resnet", "num_classes": 3, "label_names": saved}
    settings = {"pretrained_cfg": model.pretrained_cfg}
    Path("hub/config.json").write_text(json.dumps(described | settings))
    assert built(model="timm:local-dir:hub").classes == expected


def test_each_library_has_its_prefix():
    assert tuple(LIBRARIES) == LIBRARY_PREFIXES


def test_a_model_that_cannot_be_downloaded_says_so():
    with pytest.raises(InputError, match=r"cannot get timm:resnet10t"):
        factory.build(Config(model="timm:resnet10t"), PHOTO, ["a", "b"])
