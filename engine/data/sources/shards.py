"""The Parquet files of a data set, and the split that each one's name gives it."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError, listing
from ...labels import split_in, standard_split
from .files import is_flat, names_in, subfolders

LEVELS = 4
"""As in data/config/split/0000.parquet."""
SHARD_NUMBER = re.compile(r"[-_]?\d+(-of-\d+.*)?$")
HUB_SHARD = re.compile(r"-\d+-of-\d+")
NAMELESS = re.compile(r"(part|data|shard|chunk)?([-_]\d.*|\d*)")
"""The name of a shard whose folder names its split, such as 0000 or part-0."""


def find(path: Path) -> list[Path]:
    """List the Parquet files that are nearest the top of a folder."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".parquet" else []
    level = [path]
    for _ in range(LEVELS):
        if found := [f / n for f in level for n in names_in(f) if n.endswith(".parquet")]:
            return sorted(found)
        # Folders of images can be vast, and are the other readers' business.
        level = [inner for folder in level for inner in subfolders(folder) if not is_flat(inner)]
    return []


def split_shards(root: Path, files: Sequence[Path]) -> tuple[dict[Path, str], list[str]]:
    """Give each file to use its split, or '' in a pool, and say what was left out."""
    places = {file: _place(file, root) for file in files}
    configs = sorted({config for config, _ in places.values()})
    if len(configs) > 1:
        raise InputError(
            f"{root} has several configs: {listing(c.relative_to(root) for c in configs)}; give"
            f" one, as in --data {configs[0]}"
        )
    given = sorted({name for _, name in places.values()})
    splits: dict[str, str] = {}
    for split in ("train", "val", "test"):
        # 'test' beside 'test_ood' is the test split.
        exact = [name for name in given if standard_split(name.removeprefix("partial-")) == split]
        names = exact or [name for name in given if split_in(name) == split]
        if len(names) > 1:
            raise InputError(
                f"{root} has several {split} splits: {listing(names)}; give a folder with one"
            )
        splits |= dict.fromkeys(names, split)
    strangers = [name for name in given if name not in splits]
    from_hub = any(HUB_SHARD.search(file.stem) or file.stem.isdigit() for file in files)
    if not splits and (len(given) == 1 or not from_hub):
        return dict.fromkeys(files, ""), []
    if strangers and "train" not in splits.values() and not (splits and from_hub):
        raise InputError(
            f"{root} has the splits {listing(given)}, and none is train; rename the files to train"
            " on, or give a folder with one split"
        )
    note = f"Left out splits that are not train, val or test: {listing(strangers)}"
    used = {file: splits[name] for file, (_, name) in places.items() if name in splits}
    return used, [note] if strangers else []


def _place(file: Path, root: Path) -> tuple[Path, str]:
    """Give the folder of a file's config, and the name of its split."""
    folder = file.parent
    in_split_folder = NAMELESS.fullmatch(file.stem) or standard_split(folder.name)
    if in_split_folder and folder != root and root.is_dir():
        return folder.parent, folder.name
    return folder, SHARD_NUMBER.sub("", file.stem) or folder.name
