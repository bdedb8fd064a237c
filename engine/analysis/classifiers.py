"""The classifiers: each is the scores of some head, with its columns adjusted."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ..types import Array, Floats, Progress, silent
from . import heads, keys
from .carrying import matched_to_folds
from .discriminant import linear_discriminant
from .heads import Parts
from .keys import MODEL
from .method import Scoring
from .outputs import Outputs, head_arrays
from .scores import Columns

Tau = float | Floats
"""One τ, or a column of them to get one row of adjustments each."""


def _unadjusted(outputs: Outputs, member: str, tau: Tau) -> Columns:
    return Columns()


def _tau_norm(outputs: Outputs, member: str, tau: Tau) -> Columns:
    """Divides the whole logit, bias included, so that τ = 0 is the head as trained."""
    norms = outputs.weight_norms(member)
    assert norms is not None
    # A zero row is left alone. Weight decay leaves dead rows at 1e-30.
    return Columns(scale=np.where(norms > 1e-12, norms, 1.0) ** -np.asarray(tau, np.float64))


def _logit_adjust(outputs: Outputs, member: str, tau: Tau) -> Columns:
    assert outputs.log_train_shares is not None
    return Columns(shift=-tau * outputs.log_train_shares)


def _lws(outputs: Outputs, member: str, tau: Tau) -> Columns:
    return Columns(scale=outputs.part(member, "lws", "scale"))


@dataclass(frozen=True)
class Classifier:
    """A way to turn a model's features or logits into scores whose largest is the answer."""

    summary: str
    needs: str = ""
    """What an imported file must hold for it, in words."""
    head: str = "joint"
    columns: Callable[[Outputs, str, Tau], Columns] = _unadjusted
    has_tau: bool = False
    possible: Callable[[Outputs, str], bool] = lambda outputs, member: True
    fit: Callable[[heads.Problem], Parts] | None = None
    """Gives the arrays to keep, from the training features."""


CLASSIFIERS = {
    "joint": Classifier("The head as it was trained."),
    "crt": Classifier(
        "A new head, trained on the frozen features with classes balanced.",
        "features of every split",
        head="crt",
        fit=lambda problem: heads.retrain(problem).parts,
    ),
    "ncm": Classifier(
        "The class whose mean feature is nearest, after centring and normalising.",
        "features of every split",
        head="ncm",
        fit=lambda problem: heads.nearest_class_mean(problem).parts,
    ),
    "lda": Classifier(
        "The nearest class mean, after discounting the ways in which all classes vary.",
        "features of every split",
        head="lda",
        fit=lambda problem: linear_discriminant(problem).parts,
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
        fit=lambda problem: {"scale": heads.learn_scales(problem)} if problem.joint else {},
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
    """The classifiers that every member of an inference has the arrays for."""
    if not outputs.has_score_vectors:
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
    splits = {outputs.train_split, outputs.fit_split, outputs.test_split}
    return len(splits) > 1 and all(outputs.features(split, member) is not None for split in splits)


def fit_classifiers(
    outputs: Outputs, scoring: Scoring, member: str = MODEL, progress: Progress = silent
) -> Iterator[dict[str, Array]]:
    """Yield the new arrays of each classifier that needs fitting and is not fitted yet."""
    if not can_fit(outputs, member):
        return
    for name, classifier in CLASSIFIERS.items():
        if not classifier.fit or outputs.parts(member, name):
            continue
        arrays: dict[str, Array] = {}
        fits = [outputs, *outputs.by_fold]
        for index, each in enumerate(fits):
            problem = _problem(each, scoring, member, _share(progress, index, len(fits)))
            arrays |= head_arrays(member, name, classifier.fit(problem), each.fold)
        if classifier.head == name:
            arrays |= finished_head(outputs.with_arrays(arrays), member, name, outputs.splits)
        yield arrays


def finished_head(
    outputs: Outputs, member: str, head: str, splits: Iterable[str]
) -> dict[str, Array]:
    """A fitted head as it ships, and its scores on some splits. Training's are not kept."""
    shipped = head_arrays(member, head, matched_to_folds(outputs, member, head).parts)
    return shipped | {
        keys.scores(member, split, head): outputs.apply_head(member, head, split, features)
        for split in splits
        if split != outputs.train_split
        and (features := outputs.features(split, member)) is not None
    }


def _problem(outputs: Outputs, scoring: Scoring, member: str, progress: Progress) -> heads.Problem:
    features, rows = outputs.features(outputs.train_split, member), outputs.training_rows
    assert features is not None
    return heads.Problem(
        features[rows],
        outputs.labels(outputs.train_split)[rows],
        len(outputs.classes),
        _validation(outputs, scoring, member),
        outputs.head(member, "joint"),
        progress,
        brief=outputs.samples(outputs.train_split, "folds") is not None,
    )


def _share(progress: Progress, index: int, count: int) -> Progress:
    """Show a task as the `index`th of `count` equal ones."""
    return lambda task, done, total: progress(task, index * total + done, count * total)


def _validation(outputs: Outputs, scoring: Scoring, member: str) -> heads.Validation | None:
    """What chooses a head's regularisation; None where nothing may, or could.

    A split that is scored, or that the shipped head trains on, may not. So all folds fit by one
    recipe, the shipped head's, and a calibration of their pooled scores holds for it too.
    """
    split = outputs.fit_split
    features = outputs.features(split, member)
    trained_on = outputs.folds(split) is not None
    if features is None or split == outputs.test_split or trained_on or outputs.thin:
        return None
    samples = scoring.samples(outputs, split)
    return heads.Validation(features, lambda answers: samples.tally(answers).score(scoring.goal))
