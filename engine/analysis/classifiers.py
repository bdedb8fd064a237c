"""The classifiers: each is the scores of some head, with its columns adjusted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..types import Array, Floats, Progress, silent
from . import heads
from .outputs import MODEL, Outputs, head_arrays
from .scores import Columns

Tau = float | Floats
"""One τ, or a column of them to get one row of adjustments each."""


def _unadjusted(outputs: Outputs, member: str, tau: Tau) -> Columns:
    return Columns()


def _tau_norm(outputs: Outputs, member: str, tau: Tau) -> Columns:
    norms = outputs.weight_norms(member)
    bias = outputs.part(member, "joint", "bias")
    assert norms is not None
    # A zero row scores zero whatever it is divided by. Weight decay leaves dead rows at 1e-30.
    scale = np.where(norms > 1e-12, norms, 1.0) ** -np.asarray(tau, np.float64)
    return Columns(None if bias is None else -bias.astype(np.float64), scale)


def _logit_adjust(outputs: Outputs, member: str, tau: Tau) -> Columns:
    assert outputs.train_counts is not None
    # A class that training lacks is no rare one, and gets no help.
    counts = np.where(outputs.train_counts, outputs.train_counts, outputs.train_counts.max() or 1)
    return Columns(shift=-tau * np.log(counts / counts.sum()))


def _lws(outputs: Outputs, member: str, tau: Tau) -> Columns:
    return Columns(scale=outputs.part(member, "lws", "scale"))


@dataclass(frozen=True)
class Classifier:
    summary: str
    needs: str = ""
    """What an imported file must hold for it, in words."""
    head: str = "joint"
    columns: Callable[[Outputs, str, Tau], Columns] = _unadjusted
    has_tau: bool = False
    possible: Callable[[Outputs, str], bool] = lambda outputs, member: True
    fit: Callable[[heads.Problem], Mapping[str, Floats | None]] | None = None
    """Gives the arrays to keep, from the training features."""


CLASSIFIERS = {
    "joint": Classifier("The head as it was trained."),
    "crt": Classifier(
        "A new head, trained on the frozen features with classes balanced.",
        "features of every split",
        head="crt",
        fit=lambda problem: vars(heads.retrain(problem)),
    ),
    "ncm": Classifier(
        "The class whose mean feature is nearest, after centring and normalising.",
        "features of every split",
        head="ncm",
        fit=lambda problem: vars(heads.nearest_class_mean(problem)),
    ),
    "tau-norm": Classifier(
        "Divides each class's weights by their length to the power τ.",
        "the head's weight",
        columns=_tau_norm,
        has_tau=True,
        possible=lambda outputs, member: outputs.part(member, "joint", "weight") is not None,
    ),
    "lws": Classifier(
        "The trained head with one learned scale per class, classes balanced.",
        "features of every split and the head's weight",
        columns=_lws,
        possible=lambda outputs, member: outputs.part(member, "lws", "scale") is not None,
        fit=lambda problem: {"scale": heads.learn_scales(problem) if problem.joint else None},
    ),
    "logit-adjust": Classifier(
        "Subtracts τ times the log of each class's share of the training data.",
        "logits and training counts",
        columns=_logit_adjust,
        has_tau=True,
        possible=lambda outputs, member: outputs.train_counts is not None,
    ),
}


def available(outputs: Outputs, inference: str) -> list[str]:
    if not outputs.scored:
        return ["joint"]
    return [
        name
        for name, classifier in CLASSIFIERS.items()
        if all(
            classifier.possible(outputs, member)
            and outputs.has_scores(member, classifier.head, outputs.fit_split)
            for member in outputs.members[inference]
        )
    ]


def effective_norms(outputs: Outputs, name: str, tau: float | None) -> Floats | None:
    """The lengths of the weights that a classifier amounts to."""
    classifier = CLASSIFIERS[name]
    norms = outputs.weight_norms(MODEL, classifier.head)
    scale = classifier.columns(outputs, MODEL, tau or 0).scale
    return norms if norms is None or scale is None else norms * scale


def can_fit(outputs: Outputs, member: str = MODEL) -> bool:
    """Whether there are features to fit heads on, and others to score them on."""
    splits = {"train", outputs.fit_split, outputs.test_split}
    return len(splits) > 1 and all(outputs.features(split, member) is not None for split in splits)


def fit_classifiers(
    outputs: Outputs, member: str = MODEL, progress: Progress = silent
) -> Iterator[dict[str, Array]]:
    """The new arrays of each classifier that needs fitting and is not fitted yet."""
    features = outputs.features("train", member)
    if features is None or not can_fit(outputs, member):
        return
    problem = heads.Problem(
        features,
        outputs.labels("train"),
        len(outputs.classes),
        joint=outputs.head(member, "joint"),
        progress=progress,
    )
    held_out = outputs.features("val", member)
    if held_out is not None and outputs.test_split != "val" and not too_thin(outputs):
        problem = replace(problem, validation=(held_out, outputs.labels("val")))
    for name, classifier in CLASSIFIERS.items():
        if not classifier.fit or any(
            k.startswith(f"{member}/heads/{name}/") for k in outputs.arrays
        ):
            continue
        parts = classifier.fit(problem)
        arrays = head_arrays(member, name, parts)
        if classifier.head == name:
            head = heads.Head(**parts)  # type: ignore[arg-type]
            for split in outputs.splits:
                if split != "train" and (x := outputs.features(split, member)) is not None:
                    arrays[f"{member}/{split}/{name}"] = head.scores(x)
        yield arrays


def too_thin(outputs: Outputs) -> bool:
    """Whether validation has under 20 samples, or misses most of the rarer half of the classes."""
    support = np.bincount(outputs.labels(outputs.fit_split), minlength=len(outputs.classes))
    if support.sum() < 20:
        return True
    if outputs.train_counts is None:
        return False
    trained = np.count_nonzero(outputs.train_counts)
    tail = outputs.head_to_tail[trained // 2 : trained]
    return bool(2 * np.count_nonzero(support[tail]) < len(tail))
