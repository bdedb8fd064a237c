"""The role that a column's or an array's name suggests."""

import re

from ..labels import LABEL_COLUMNS, PATH_COLUMNS
from .proposal import SCORE_ROLES, ArrayRole, ImportFlags

LOGITS = r"logits?|log_?probs?"
PROBS = r"probabilit(?:y|ies)|proba?s?|softmax"
SCORES = r"scores?|outputs?"
CONFIDENCES = r"confidences?|conf"
FEATURES = r"features?|feats?|embeddings?"
PREDICTED = r"predictions?|predicted|predict|preds?"
CLASS = r"(?:labels?|class(?:es)?|category)?(?:name|id|idx|index)?"
TRUTH = rf"(?:true|truth|groundtruth|gt|actual|gold){CLASS}|(?:label|class)true"

SPELLINGS: dict[ArrayRole, str] = {
    "logits": rf"(?:{PREDICTED}|class|raw)?(?:{LOGITS})",
    "probs": rf"(?:{PREDICTED}|class)?(?:{PROBS})",
    "scores": rf"(?:{PREDICTED}|class|raw)?(?:{SCORES})",
    "confidences": rf"(?:{PREDICTED})?(?:{CONFIDENCES})|(?:max|top1?)(?:{PROBS}|{CONFIDENCES})",
    "features": FEATURES,
    "predictions": rf"(?:{PREDICTED}|top1){CLASS}|(?:label|class)(?:{PREDICTED})|hat",
    "labels": "|".join([TRUTH, "label(?:name|id|idx)", *LABEL_COLUMNS]).replace("_", ""),
    "paths": "|".join([r"(?:file|image|img)?paths|filenames|files", *PATH_COLUMNS]).replace(
        "_", ""
    ),
}
"""Patterns for names without their separators, and without a leading 'all' or 'y'."""

ID = r"(?:sample|image|img|row|example|file)?(?:ids?|name|key)|uuid|uid"
BOOKKEEPING = (
    rf"{ID}|unnamed0|indexlevel0|index|indices|idx|row|(?:is)?correct|loss(?:es)?|fold|epoch|"
)
"""Names of what is often saved beside a model's outputs, and has no bearing on them."""


def spelled(name: str, pattern: str) -> bool:
    """Match a name whatever its letter case and separators."""
    return bool(re.fullmatch(rf"(?:all)?y?(?:{pattern})", _bare(name)))


def _bare(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def usual_role(name: str) -> ArrayRole | None:
    return next((role for role, pattern in SPELLINGS.items() if spelled(name, pattern)), None)


def flagged_names(flags: ImportFlags) -> dict[ArrayRole, str]:
    """List the roles that the user has given to one name each."""
    given: dict[ArrayRole, str | None] = {
        "labels": flags.label_column,
        "predictions": flags.prediction_column,
        "confidences": flags.confidence_column,
    }
    return {role: name for role, name in given.items() if name}


def role_of(name: str, flags: ImportFlags) -> ArrayRole | None:
    """Find a name's role. A flag takes the role away from the names that usually have it."""
    flagged = flagged_names(flags)
    for role, given in flagged.items():
        if _bare(given) == _bare(name):
            return role
    usual = usual_role(name)
    scores_are_flagged = flags.score_columns or flags.confidence_column
    if usual in flagged or (scores_are_flagged and usual in (*SCORE_ROLES, "confidences")):
        return None
    return usual
