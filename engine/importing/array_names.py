"""Proposes what each array is, from names such as val_logits, y_test or intercept."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from difflib import get_close_matches

import numpy as np

from ..analysis import keys
from ..analysis.outputs import UNKNOWN
from ..errors import InputError, listing
from ..labels import standard_split
from ..types import Array
from . import rivals
from .proposal import SCORE_ROLES, ArrayRole, ImportFlags, Named, Proposal, SharedRole, matching
from .roles import BOOKKEEPING, SPELLINGS, flagged_names, role_of, spelled, usual_role

LAYER = "(?:fc|head|classifier|linear)?"
SHARED_SPELLINGS: dict[SharedRole, str] = {
    "weight": f"{LAYER}weight|coef",
    "bias": f"{LAYER}bias|intercept",
    "train_counts": "train(?:ing)?(?:class)?counts",
    "classes": "classes|(?:class|label|target)names",
}


def propose(given: Mapping[str, Array], flags: ImportFlags) -> Proposal:
    """Sort arrays into splits and roles. Refuse any that is left over and could matter."""
    names = list(given)
    ignored = {names[n] for n in matching(flags.ignore, names)} if flags.ignore else set()
    scores = {names[n] for n in matching(flags.score_columns, names)} if flags.score_columns else ()
    arrays = [Named(name, np.asarray(given[name])) for name in names if name not in ignored]
    proposal = Proposal({})
    candidates: dict[str, rivals.Contenders] = defaultdict(lambda: defaultdict(list))
    strangers = []
    if scalars := [array for array in arrays if not array.values.ndim]:
        raise _not_understood(scalars, "is neither an option nor an array")
    for array in arrays:
        if shared := _shared_role(array.name):
            if (other := proposal.shared.setdefault(shared, array)) is not array:
                raise InputError(f"{other.name} and {array.name} are both the {shared}")
        elif place := (
            _place_of_scores(array.name) if array.name in scores else _place(array.name, flags)
        ):
            split, role = place
            candidates[split][role].append(array)
        elif not _place(array.name, ImportFlags()):
            strangers.append(array)

    for role, name in flagged_names(flags).items():
        if not any(split[role] for split in candidates.values()):
            raise InputError(f"no array is named '{name}' among: {listing(names)}")
    for split, found in candidates.items():
        has_outputs = any(found[role] for role in found.keys() - {"labels", "paths"})
        if has_outputs or standard_split(split):
            proposal.splits[split] = rivals.choose(found, flags)
        elif split != UNKNOWN:
            strangers += [array for arrays in found.values() for array in arrays]

    used = [*proposal.arrays(*SPELLINGS), *proposal.shared.values()]
    suspects = [array for array in strangers if _could_matter(array, used)]
    if suspects and any(proposal.arrays(*SCORE_ROLES, "features", "predictions")):
        raise _not_understood(suspects, "is not understood, and could change the result")
    proposal.unused = [name for name in names if name not in {array.name for array in used}]
    return proposal


def split_name(text: str) -> str | None:
    """Give a split its standard name. The one split of plain `logits` is scored as test."""
    if standard := standard_split(text or "test"):
        return standard
    name = re.sub(r"[\s\-/]+", "_", text.lower())
    if name == "ood":
        return UNKNOWN
    return name if re.fullmatch(r"\w[\w.]{0,60}", name) and name != keys.HEADS else None


def _shared_role(name: str) -> SharedRole | None:
    return next((role for role, text in SHARED_SPELLINGS.items() if spelled(name, text)), None)


def _readings(name: str) -> list[tuple[str, str]]:
    """List the ways to cut a name into a split and the rest, shortest split first."""
    words = re.split(r"[_\-/ ]", name)
    return [
        (split, "_".join(words[:start] + words[start + length :]))
        for length in range(min(len(words), 8))
        for start in range(len(words) - length + 1)
        if (split := split_name("_".join(words[start : start + length])))
    ]


def _place(name: str, flags: ImportFlags) -> tuple[str, ArrayRole] | None:
    """Find the split and role of 'val_logits', 'logits_val', 'y_val_pred' or plain 'logits'."""
    for split, rest in _readings(name):
        if role := role_of(rest, flags):
            return split, role
        if usual_role(rest):
            break
    return None


def _place_of_scores(name: str) -> tuple[str, ArrayRole]:
    """Place an array that --score-columns lists, whose name may say no more than its split."""
    split = next((s for s, _ in _readings(name) if s in ("train", "val", UNKNOWN)), "test")
    _, role = _place(name, ImportFlags()) or (split, None)
    return split, role if role in SCORE_ROLES else "scores"


def _could_matter(stranger: Named, used: list[Named]) -> bool:
    """Tell whether an array has a value for each sample, class or feature, or one for all."""
    values = stranger.values
    if values.ndim > 2 or any(spelled(rest, BOOKKEEPING) for _, rest in _readings(stranger.name)):
        return False
    sizes = {size for array in used for size in array.values.shape}
    return values.size == 1 or not sizes.isdisjoint(values.shape)


def _not_understood(arrays: list[Named], problem: str) -> InputError:
    """Describe the first array, and give the flag that leaves out all of them."""
    array = arrays[0]
    usual = [*SHARED_SPELLINGS, *(f"{s}_{r}" for s in ("train", "val", "test") for r in SPELLINGS)]
    close = get_close_matches(array.name, [*usual, *SPELLINGS], n=1, cutoff=0.75)
    hint = f" (did you mean '{close[0]}'?)" if close and close[0] != array.name else ""
    return InputError(
        f"'{array.name}' {problem}{hint}; rename it, or leave it out with"
        f" --ignore {shlex.quote(','.join(other.name for other in arrays[:20]))}"
    )
