"""Writing a corrected model as torch.export and safetensors files."""

import io
import json
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save

from .. import VERSION
from ..analysis.classifiers import CLASSIFIERS
from ..analysis.outputs import MODEL, Outputs
from ..errors import InputError
from ..files import check_free, write_output
from ..reporting.selection import Selected
from ..runs.folder import Run
from ..types import Json
from .corrected import Built, affine

METADATA = "ltui.json"
LARGEST_DIAGONAL = 4096
"""Classes up to which a layer on logits is written, as a square matrix."""


def write(
    built: Built,
    outputs: Outputs,
    selected: Selected,
    path: Path,
    provenance: Json,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """`path` is NAME.pt2, which gets the layer beside it; NAME.safetensors; or else a folder."""
    model, layer = path / "model.pt2", path / "head.safetensors"
    if path.suffix in (".pt2", ".pt", ".pth", ".safetensors"):
        model, layer = path, path.with_suffix(".safetensors")
    elif path.suffix in (".onnx", ".bin", ".npz"):
        raise InputError(f"cannot write {path.suffix}; give NAME.pt2, NAME.safetensors or a folder")
    obstacle = _not_one_layer(outputs, selected)
    if obstacle and path == layer:
        raise InputError(f"{obstacle}, so it is not one linear layer; export a .pt2 model instead")
    targets = [model] * (path != layer) + [layer] * (not obstacle)
    for target in targets:
        check_free(target, overwrite=overwrite)
    if obstacle and layer.exists():
        raise InputError(
            f"{layer} would be left beside a model that it is no part of; move it first"
        )

    about = {"classes": outputs.classes, **selected.record(), **provenance, "ltui": VERSION}
    contents = [
        _layer_file(outputs, selected, about) if target == layer else _model_file(built, about)
        for target in targets
    ]
    for target, content in zip(targets, contents, strict=True):
        write_output(target, content, overwrite=overwrite)
    return targets


def provenance(run: Run) -> Json:
    """Where a model came from, without the paths of this machine."""
    manifest, data = run.manifest(), run.data()
    private = ("data", "images", "checkpoint", "classes", "train_counts")
    config = {
        key: Path(value).name if key in private and value else value
        for key, value in manifest["config"].items()
    }
    geometry = data.get("preprocessing", {}).get("geometry")
    return {
        "run": run.name,
        "config": config,
        "data_fingerprint": data.get("fingerprint"),
        "preprocessing": geometry,
    }


def _not_one_layer(outputs: Outputs, selected: Selected) -> str | None:
    method = selected.method
    head = outputs.head(MODEL, CLASSIFIERS[method.classifier].head)
    if method.inference != "softmax":
        return f"{method.inference} averages several models"
    if selected.fitted.calibration.curve is not None:
        return f"{method.calibrator} calibration is a curve"
    if head is not None and head.centre is not None:
        return f"{method.classifier} normalises the features first"
    if head is None and len(outputs.classes) > LARGEST_DIAGONAL:
        return "the correction scales thousands of logits one by one"
    return None


def _model_file(built: Built, about: Json) -> bytes:
    batch = torch.export.Dim.DYNAMIC
    program = torch.export.export(
        built.module.requires_grad_(False), (built.example,), dynamic_shapes=({0: batch},)
    )
    shape = ["batch", *built.example.shape[1:]]
    about = about | {"input": built.input, "input_shape": shape, "output": "probabilities"}
    if built.geometry:
        about["input_text"] = (
            f"float32 from 0 to 1, channels first; {built.geometry}; normalisation is inside"
        )
    # They would put this machine's paths into a file that is meant to be passed on.
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    buffer = io.BytesIO()
    torch.export.save(program, buffer, extra_files={METADATA: json.dumps(about)})
    return buffer.getvalue()


def _layer_file(outputs: Outputs, selected: Selected, about: Json) -> bytes:
    layer = affine(outputs, selected, MODEL, from_features=True, calibrated=True)
    tensors = {"weight": layer.weight, "bias": layer.bias}
    given = "log-probabilities" if outputs.from_probabilities else "logits"
    about = about | {"input": "features" if layer.head else given, "output": "logits"}
    metadata = {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in about.items()
    }
    return save(
        {name: np.ascontiguousarray(t, np.float32) for name, t in tensors.items()}, metadata
    )
