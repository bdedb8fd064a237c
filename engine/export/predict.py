"""A predictor's answers for new images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from ..analysis.decision import Decided
from ..analysis.predictor import Predictor
from ..data.augment import to_float
from ..data.store import decode_each
from ..models.halving import Halving
from ..types import Floats, Pixels
from .backbones import Backbones

BATCH = 32
CPU = torch.device("cpu")


@dataclass(frozen=True)
class Answer:
    """What is said of one file. One that cannot be read has an `error` and no class."""

    path: str
    class_name: str | None = None
    confidence: float | None = None
    accepted: bool | None = None
    class_set: list[str] | None = None
    error: str | None = None

    def record(self) -> dict[str, str | float | list[str] | None]:
        """Under the names of the command's output, without what was not asked for."""
        optional = {"accepted": self.accepted, "set": self.class_set, "error": self.error}
        given = {name: value for name, value in optional.items() if value is not None}
        return {"path": self.path, "class": self.class_name, "confidence": self.confidence, **given}


def predict_files(
    backbones: Backbones, predictor: Predictor, files: Sequence[Path], device: torch.device = CPU
) -> Iterator[Answer]:
    """Yield one answer per file, in order."""
    backbones.to(device)

    @Halving
    @torch.no_grad()
    def features_of(pixels: Pixels) -> Floats:
        images = to_float(torch.from_numpy(pixels).to(device))
        # On MPS, BatchNorm and pooling can misread channels-last input (pytorch issue 174345).
        if device.type == "mps":
            images = images.clone(memory_format=torch.contiguous_format)
        return np.asarray(backbones(images).numpy(force=True))

    decoded = zip(files, decode_each(files, backbones.geometry), strict=True)
    while batch := list(islice(decoded, BATCH)):
        images = [image for _, image in batch if not isinstance(image, str)]
        if images:
            decided = predictor.decide(features_of(np.stack(images)))
        rows = iter(range(len(images)))
        for path, image in batch:
            if isinstance(image, str):
                yield Answer(str(path), error=image)
            else:
                yield _answer(str(path), predictor, decided, next(rows))


def _answer(path: str, predictor: Predictor, decided: Decided, row: int) -> Answer:
    names, sets = predictor.classes, decided.sets
    return Answer(
        path,
        names[decided.answer[row]],
        float(decided.confidence[row]),
        None if predictor.decision.threshold is None else bool(decided.accepted[row]),
        None if sets is None else [names[label] for label in np.flatnonzero(sets[row])],
    )
