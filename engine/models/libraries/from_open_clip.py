"""`clip:ARCH/WEIGHTS`, `clip:hf-hub:REPOSITORY` or `clip:local-dir:FOLDER`, zero-shot."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...geometry import Geometry, Preprocessing
from .loading import REPOSITORY_PREFIXES, LibraryModel, ModelRequest, import_extra


class _ZeroShot(nn.Module):
    """CLIP's image tower, then its text embeddings times the logit scale as a linear head."""

    def __init__(self, visual: nn.Module, weight: Tensor) -> None:
        super().__init__()
        self.visual = visual
        self.head = nn.Linear(weight.shape[1], len(weight), bias=False)
        self.head.weight = nn.Parameter(weight.contiguous())

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(nn.functional.normalize(self.visual(images), dim=-1))
        return logits


def load(request: ModelRequest) -> LibraryModel:
    """Load an open_clip model as a classifier of the request's classes."""
    open_clip = import_extra("open_clip", "clip")
    if request.name.startswith(REPOSITORY_PREFIXES):
        architecture, weights, quick = request.name.replace("hf_hub:", "hf-hub:", 1), None, False
    else:
        architecture, _, weights = request.name.partition("/")
        if not weights:
            raise InputError(
                "name a CLIP model as clip:ARCH/WEIGHTS, such as clip:ViT-B-16/laion400m_e31, or as"
                " clip:hf-hub:REPOSITORY or clip:local-dir:FOLDER"
            )
        # Left alone, open_clip runs OpenAI's weights and others with the wrong activation.
        quick = open_clip.get_pretrained_cfg(architecture, weights).get("quick_gelu", False)
    with _silence() if request.blank else nullcontext():
        model = open_clip.create_model(
            architecture,
            weights,
            force_quick_gelu=quick,
            load_weights=not request.blank,
            require_pretrained=not request.blank,
        ).eval()
    settings = open_clip.get_model_preprocess_cfg(model)
    side = settings["size"] if isinstance(settings["size"], int) else settings["size"][0]
    geometry = Geometry(
        side, side, 3, side, settings["interpolation"], settings["resize_mode"] == "squash"
    )
    if request.blank:
        _, width = model.visual(torch.zeros(1, 3, side, side)).shape
        weight = torch.randn(len(request.classes), width)
    else:
        weight = _text_embeddings(open_clip, model, architecture, request) * model.logit_scale.exp()
    module = _ZeroShot(model.visual, weight.detach())
    preprocessing = Preprocessing(geometry, tuple(settings["mean"]), tuple(settings["std"]))
    return LibraryModel(module, preprocessing)


def _text_embeddings(
    open_clip: ModuleType, model: nn.Module, architecture: str, request: ModelRequest
) -> Tensor:
    """Embed the names of the request's classes, as (classes, width)."""
    # open_clip 3 hands a repository's tokenizer settings to transformers unchecked.
    text_settings = (open_clip.get_model_config(architecture) or {}).get("text_cfg") or {}
    if (text_settings.get("tokenizer_kwargs") or {}).get("trust_remote_code"):
        raise InputError(f"the tokenizer of {request.config.model} would run code of its own")
    tokenizer = open_clip.get_tokenizer(architecture)
    # The seven prompts that OpenAI found to do as well as all eighty.
    text: Tensor = open_clip.build_zero_shot_classifier(
        model, tokenizer, list(request.classes), open_clip.SIMPLE_IMAGENET_TEMPLATES
    )
    return text.T


@contextmanager
def _silence() -> Iterator[None]:
    """Hold back open_clip's warnings that a model without weights is random."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
