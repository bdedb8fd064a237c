"""Class names and training counts from flags."""

import numpy as np

from ..errors import InputError, listing
from ..labels import canonical, is_index, read_counts
from ..models.imagenet import synsets
from ..text import read_list
from .proposal import SCORE_ROLES, ImportFlags, Named, Proposal

TEXT = np.dtypes.StringDType()


def apply(proposal: Proposal, flags: ImportFlags) -> None:
    """Put what --classes and --train-counts list in place of the file's own."""
    if flags.train_counts:
        proposal.shared["train_counts"] = Named("train_counts", read_counts(flags.train_counts))
    own = proposal.shared.get("classes")
    if own:
        own.values = own.values.astype(TEXT).ravel()
    if not flags.classes:
        return
    if flags.classes.lower() == "imagenet":
        names = _respell_as_imagenet(proposal)
    else:
        names = read_list(flags.classes)
    if own and own.values.tolist() != names and sorted(own.values.tolist()) == sorted(names):
        raise InputError(
            f"the file has the classes in another order than --classes: {listing(own.values)}"
        )
    proposal.shared["classes"] = Named("classes", np.array(names, TEXT))
    for scores in proposal.arrays(*SCORE_ROLES):
        _reorder(scores, names)


def _reorder(scores: Named, names: list[str]) -> None:
    """Put columns that name their classes in the order of the list."""
    if not (scores.is_matrix and scores.classes) or all(map(is_index, scores.classes)):
        return
    place = {name.casefold(): column for column, name in enumerate(scores.classes)}
    wanted = [canonical(name).casefold() for name in names]
    if sorted(wanted) == sorted(place):
        scores.values = scores.values[:, [place[name] for name in wanted]]
        scores.classes = names
    elif any(place.get(name, column) != column for column, name in enumerate(wanted)):
        raise InputError(f"--classes does not list the score columns: {listing(scores.classes)}")


def _respell_as_imagenet(proposal: Proposal) -> list[str]:
    """List ImageNet's names, and put them for WordNet ids and full descriptions in the file."""
    classes = synsets(1000)
    spellings = {each.wordnet_id: each.name for each in classes}
    for each in classes:
        if each.wordnet_id not in each.name:
            spellings[each.lemmas] = spellings[each.name.replace(" ", "_")] = each.name

    def respelled(texts: list[str]) -> list[str]:
        return [spellings.get(text, text) for text in texts]

    for array in (*proposal.arrays("labels", "predictions"), proposal.shared.get("classes")):
        if array and array.is_text:
            array.values = np.array(respelled(array.values.tolist()), TEXT)
    for array in proposal.arrays(*SCORE_ROLES):
        if array.classes:
            array.classes = respelled(array.classes)
    return [each.name for each in classes]
