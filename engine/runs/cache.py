"""Results kept with a run, and believed only if this user computed them from its arrays."""

import hashlib
import hmac
import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import msgspec

from .. import VERSION
from ..files import replacing
from ..user import secret
from .folder import ARRAYS, CACHE, DATA, Run
from .paths import inside
from .records import Manifest

T = TypeVar("T")


class RunCache:
    """Each file begins with a signature of its content, its question and the arrays' state."""

    def __init__(self, run: Run, manifest: Manifest) -> None:
        files = [DATA, *(f"{ARRAYS}/{key}.npy" for key in manifest.arrays)]
        stamps = [_stamp(f"{run.path}/{file}") for file in files]
        self._state = repr((VERSION, manifest.created, manifest.revision, stamps))
        self._run = run

    def read(self, name: str, question: object = None) -> bytes | None:
        """What was written under this name, if it answers this question."""
        with suppress(OSError), inside(self._run.path, f"{CACHE}/{name}").open("rb") as file:
            signature, content = file.readline(100).strip(), file.read()
            if hmac.compare_digest(signature, self._signature(name, question, content)):
                return content
        return None

    def write(self, name: str, content: bytes, question: object = None) -> None:
        """Keep something that can be computed again, if the folder allows."""
        with suppress(OSError):
            # Without its parents: the run may have been renamed or deleted.
            inside(self._run.path, CACHE).mkdir(exist_ok=True)
            with replacing(inside(self._run.path, f"{CACHE}/{name}")) as file:
                file.write(self._signature(name, question, content) + b"\n" + content)

    def recall(self, name: str, question: object, kind: type[T], compute: Callable[[], T]) -> T:
        """The kept answer to a question; else it is computed, and kept in place of the last one."""
        if content := self.read(name, question):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(content, type=kind)
        answer = compute()
        with suppress(UnicodeError):
            self.write(name, msgspec.json.encode(answer), question)
        return answer

    def _signature(self, name: str, question: object, content: bytes) -> bytes:
        signer = hmac.new(secret(), ascii((self._state, name, question)).encode(), hashlib.sha256)
        signer.update(content)
        return signer.hexdigest().encode()


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
