"""What ltui keeps per user, outside any run."""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from secrets import token_bytes

from platformdirs import user_cache_path, user_state_path

from .files import replacing


def cache_folder() -> Path:
    """The folder for downloads and decoded images."""
    return Path(os.environ.get("LTUI_CACHE") or user_cache_path("ltui"))


def remembered(topic: str) -> list[str]:
    """The items remembered under a topic, latest first."""
    try:
        return [str(item) for item in json.loads(_file(topic).read_bytes())]
    except (OSError, ValueError, TypeError):
        return []


def remember(topic: str, item: str) -> None:
    known = remembered(topic)
    if known[:1] != [item]:
        with suppress(OSError), replacing(_file(topic)) as file:
            file.write(json.dumps(list(dict.fromkeys([item, *known]))).encode())


@cache
def secret() -> bytes:
    """A key that only this user has. If it cannot be kept, it lasts as long as the process."""
    path = user_state_path("ltui") / "secret"
    with suppress(OSError):
        return path.read_bytes()
    key = token_bytes(32)
    with suppress(OSError), replacing(path) as file:
        os.fchmod(file.fileno(), 0o600)
        file.write(key)
    return key


def _file(topic: str) -> Path:
    return user_state_path("ltui") / f"{topic}.json"
