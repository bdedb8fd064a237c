"""What a folder's name says of it."""

from collections.abc import Sequence
from pathlib import Path

from ...labels import split_in, standard_split, words

IMAGE_WORDS = {"image", "images", "img", "imgs", "jpegimages"}
PACKAGING_WORDS = {
    *IMAGE_WORDS, "photos", "pictures", "jpg", "jpeg", "png", "data", "dataset", "files", "raw",
    "archive", "input", "all",
}  # fmt: skip
SHARD_WORDS = {*IMAGE_WORDS, "part", "batch", "shard", "chunk", "fold"}
MASK_WORDS = {
    "mask", "masks", "seg", "segmentation", "segmentations", "superpixels", "trimap", "trimaps",
    "gt", "groundtruth", "label", "labels", "annotation", "annotations",
}  # fmt: skip
LIST_WORDS = {*MASK_WORDS, "meta", "metadata", "list", "lists", "split", "splits", "csv", "truth"}


def is_images(name: str) -> bool:
    """Recognise 'images' and its like, which beside one other folder is no class."""
    return "".join(words(name)) in IMAGE_WORDS


def is_packaging(name: str) -> bool:
    """Recognise a name that says nothing of what its images show, such as 'data' or 'train'."""
    telling = [word for word in words(name) if not word.isdigit()]
    return bool(telling) and all(w in PACKAGING_WORDS or standard_split(w) for w in telling)


def is_unlabelled(name: str) -> bool:
    """Recognise the one folder that people put test images in, for loaders that need a class."""
    return name.lower() in ("unknown", "unlabeled", "unlabelled")


def is_for_masks(name: str) -> bool:
    return not MASK_WORDS.isdisjoint(words(name))


def is_for_lists(name: str) -> bool:
    return not LIST_WORDS.isdisjoint(words(name))


def is_for_a_whole_set(name: str) -> bool:
    """Tell 'train_labels' or 'classes' from a table for one image, such as 'img_7'."""
    known = {*LIST_WORDS, "classes"}
    return all(word in known or is_packaging(word) for word in words(name))


def are_shards(names: Sequence[str]) -> bool:
    """Recognise folders that are numbered pieces of one, such as images_001 and images_002."""
    unnumbered = {tuple(word for word in words(name) if not word.isdigit()) for name in names}
    return len(names) > 1 and len(unnumbered) == 1 and not SHARD_WORDS.isdisjoint(*unnumbered)


def split_of(folder: Path, root: Path) -> str | None:
    """Find the split that the folders from `root` down to `folder` name first."""
    parts = folder.relative_to(root).parts if folder.is_relative_to(root) else ()
    return next(filter(None, map(split_in, parts)), None)
