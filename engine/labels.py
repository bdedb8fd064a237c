"""Class labels and split names as people write them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from .errors import InputError
from .limits import MAX_CLASSES, check_size
from .text import natural_order, read_list
from .types import Ints

SPLIT_SPELLINGS = {
    "train": ("train", "training", "trn"),
    "val": ("val", "valid", "validation", "validate", "dev", "calib", "calibration"),
    "test": ("test", "testing", "tst", "eval", "evaluation"),
}
LABEL_COLUMNS = (
    "label", "labels", "true_label", "true_labels", "y_true", "true_class", "target", "targets",
    "ground_truth", "truth", "true", "gt", "actual", "fine_label", "class", "class_name",
    "class_id", "category", "y",
)  # fmt: skip
PATH_COLUMNS = (
    "path", "paths", "file", "filename", "file_name", "filepath", "file_path", "image_path",
    "img_path", "image", "img", "image_name", "fname",
)  # fmt: skip
SPLIT_COLUMNS = ("split", "set", "subset", "partition")


def standard_split(name: str) -> str | None:
    """Give 'train', 'val' or 'test' for any usual spelling, such as 'Training' or 'valid_set'."""
    bare = re.sub(r"[-_ ]?(set|data|images)$", "", name.strip().lower())
    return next((split for split, names in SPLIT_SPELLINGS.items() if bare in names), None)


def words(name: str) -> list[str]:
    """Split a name into lower-case words and numbers: 'myTrain_v2' is my, train, v, 2."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.lower())


def split_in(name: str) -> str | None:
    """Find the split that a name mentions last, as in 'ImageNet_LT_val'. 'trainval' is train."""
    joined = re.sub(r"\btrain ?val(id|idation)?\b", "train", " ".join(words(name)))
    return next(filter(None, map(standard_split, reversed(joined.split()))), None)


def canonical(label: str) -> str:
    """Spell each class one way: '007' and '7.0' are '7', and accents are composed."""
    text = unicodedata.normalize("NFC", label.strip())
    if re.fullmatch(r"-?[0-9]\.[0-9]+[eE]\+0[0-9]", text) and float(text).is_integer():
        return str(int(float(text)))  # As numpy.savetxt writes whole numbers.
    whole = re.fullmatch(r"([-+]?[0-9]{1,18})([.,]0{1,2}|\.0+)?", text)
    return str(int(whole[1])) if whole else text


def check_spellings(names: Iterable[str], advice: str) -> None:
    """Refuse 'Dog' or 'dog.' among 'dog', as more often a slip. Single letters are classes."""
    seen: dict[str, str] = {}
    for name in sorted(set(names)):
        folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        is_letter = len(folded) <= 1 and not folded.isdigit()
        if not is_letter and seen.setdefault(folded, name) != name:
            raise InputError(f"'{seen[folded]}' and '{name}' may be one class or two; {advice}")


def is_index(label: str) -> bool:
    return label.isascii() and label.isdigit()


def encode_labels(names: Sequence[str]) -> tuple[list[str], Ints]:
    """Put the classes in natural order, and give each name its number."""
    classes = natural_order(set(names))
    check_size("the data", len(classes), "classes", MAX_CLASSES)
    number = {name: index for index, name in enumerate(classes)}
    return classes, np.array([number[name] for name in names], np.int64)


def read_counts(given: str) -> Ints:
    items = [canonical(item) for item in read_list(given)]
    if bad := next((item for item in items if not is_index(item)), None):
        raise InputError(f"training counts must be whole numbers, one per class, not '{bad}'")
    return np.array([int(item) for item in items])
