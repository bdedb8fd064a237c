"""What ltui keeps per user, outside any run."""

import json
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path, user_state_path

from .files import replacing


def cache_folder() -> Path:
    """For downloads and decoded images."""
    return Path(os.environ.get("LTUI_CACHE") or user_cache_path("ltui"))


def remembered(topic: str) -> list[str]:
    """Latest first."""
    try:
        return [str(item) for item in json.loads(_file(topic).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def remember(topic: str, item: str) -> None:
    known = remembered(topic)
    if known[:1] != [item]:
        with suppress(OSError), replacing(_file(topic)) as file:
            file.write(json.dumps(list(dict.fromkeys([item, *known]))).encode())


def _file(topic: str) -> Path:
    return user_state_path("ltui") / f"{topic}.json"
