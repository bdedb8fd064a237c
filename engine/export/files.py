"""Writing a predictor as a torch.export program, and as one linear layer in safetensors."""

import io
import json
from collections.abc import Callable
from pathlib import Path

import msgspec
import numpy as np
import torch
from safetensors.numpy import save

from ..analysis.predictor import Predictor
from ..errors import InputError
from ..files import write_output
from ..reporting.model_card import ModelCard
from ..runs.folder import Run
from .backbones import Backbones
from .graph import Graph
from .overwriting import METADATA, check_replaceable

LARGEST_DIAGONAL = 4096
"""Classes up to which a layer on logits is written, as a square matrix."""


def write_export(
    card: ModelCard,
    predictor: Predictor,
    run: Run | None,
    path: Path,
    overwrite: bool = False,
    trusted: str | None = None,
) -> list[Path]:
    """Write NAME.pt2 with the layer beside it, NAME.safetensors alone, or both into a folder."""
    model, layer = path / "model.pt2", path / "head.safetensors"
    if path.suffix in (".pt2", ".pt", ".pth", ".safetensors"):
        model, layer = path, path.with_suffix(".safetensors")
    elif path.suffix in (".onnx", ".bin", ".npz"):
        raise InputError(f"cannot write {path.suffix}; give NAME.pt2, NAME.safetensors or a folder")
    obstacle = _not_one_layer(card, predictor)
    if obstacle and path == layer:
        raise InputError(f"{obstacle}, so it is not one linear layer; export a .pt2 model instead")
    if obstacle and layer.exists():
        raise InputError(
            f"{layer} would be left beside a model that it is no part of; move it first"
        )

    makers: dict[Path, Callable[[], bytes]] = {}
    if path != layer:
        makers[model] = lambda: _model_file(card, predictor, run, trusted)
    if not obstacle:
        makers[layer] = lambda: _layer_file(card, predictor)
    check_replaceable(makers, path, overwrite=overwrite)
    for target, content in [(target, make()) for target, make in makers.items()]:
        write_output(target, content, overwrite=overwrite)
    return list(makers)


def _not_one_layer(card: ModelCard, predictor: Predictor) -> str | None:
    """Why no linear layer has the answer as its largest output, if none has."""
    head = predictor.members[0].head
    if len(predictor.members) > 1:
        return f"{card.inference} averages several models"
    if predictor.calibration.curve is not None:
        return f"{card.calibrator} calibration is a curve"
    if predictor.decision.changes_answers:
        return "a target for a class changes answers by a threshold"
    if head is not None and head.centre is not None:
        return f"{card.classifier} normalises the features first"
    if head is None and len(predictor.classes) > LARGEST_DIAGONAL:
        return "the correction scales thousands of logits one by one"
    return None


def _model_file(
    card: ModelCard, predictor: Predictor, run: Run | None, trusted: str | None
) -> bytes:
    about = msgspec.to_builtins(card)
    if run and card.preprocessing:
        backbones = Backbones(run, card.inference, trusted)
        graph, example = Graph(predictor, backbones), backbones.example
        about["input"] = "images"
        about["input_text"] = (
            f"float32 from 0 to 1, channels first; {card.preprocessing}; normalisation is inside"
        )
    else:
        graph, example = Graph(predictor), torch.rand(2, predictor.width)
        about["input"] = predictor.takes
    about["input_shape"] = ["batch", *example.shape[1:]]
    about["outputs"] = list(graph.eval().requires_grad_(False)(example))
    program = torch.export.export(
        graph, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},)
    )
    _free_of_this_machine(program)
    buffer = io.BytesIO()
    torch.export.save(program, buffer, extra_files={METADATA: json.dumps(about)})
    return buffer.getvalue()


def _free_of_this_machine(program: torch.export.ExportedProgram) -> None:
    """Drop the paths of source files, and the assertions that each cast's input is on the CPU."""
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in list(module.graph.nodes):
                node.meta.pop("stack_trace", None)
                if node.target is torch.ops.aten._assert_tensor_metadata.default:
                    module.graph.erase_node(node)
            module.recompile()


def _layer_file(card: ModelCard, predictor: Predictor) -> bytes:
    """A layer whose largest output is the answer.

    The probabilities are softmax(output · probability_scale + probability_shift), of its metadata.
    """
    (member,), calibration, classes = predictor.members, predictor.calibration, len(card.classes)
    scale, bias = member.columns.affine(classes)
    cooled = calibration.columns.cooled(calibration.temperature)
    calibrated_scale, calibrated_bias = cooled.affine(classes)
    if calibration.unadjusted:
        probability_scale = calibrated_scale / scale
        probability_shift = calibrated_bias - bias * probability_scale
    else:
        scale, bias = scale * calibrated_scale, bias * calibrated_scale + calibrated_bias
        probability_scale, probability_shift = np.ones(classes), np.zeros(classes)
    if member.head is None:
        takes = "log-probabilities" if predictor.takes == "probabilities" else "logits"
        tensors = {"weight": np.diag(scale), "bias": bias}
    else:
        takes, own_bias = "features", 0 if member.head.bias is None else member.head.bias
        tensors = {"weight": member.head.weight * scale[:, None], "bias": own_bias * scale + bias}
    sets = predictor.decision.set_thresholds
    about = msgspec.to_builtins(card) | {
        "input": takes,
        "output": "logits",
        "probability_scale": probability_scale.tolist(),
        "probability_shift": probability_shift.tolist(),
        "set_thresholds": None if sets is None else sets.tolist(),
    }
    metadata = {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in about.items()
    }
    return save(
        {name: np.ascontiguousarray(t, np.float32) for name, t in tensors.items()}, metadata
    )
