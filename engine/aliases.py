"""One set of modules under both of this package's names.

Most vision projects have an `engine.py`, so `import ltui` loads this package as `ltui._engine`
and leaves the name `engine` alone. A program that uses both names must still get one
`InputError`, and one table of calibrators.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

NAMES = ("engine", "ltui._engine")


def share_modules(name: str) -> None:
    """If the package is already loaded under its other name, make `name` an alias of that."""
    for other in NAMES:
        loaded = sys.modules.get(other)
        file = getattr(loaded, "__file__", None)
        if other != name and loaded and file and Path(file).parent == Path(__file__).parent:
            sys.modules[name] = loaded
            sys.meta_path.insert(0, _Alias(name, loaded))


class _Alias:
    """An import finder and loader that answers `name.x` with the module `package.x`."""

    def __init__(self, name: str, package: ModuleType) -> None:
        self._name, self._package = name, package

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith(f"{self._name}.") and sys.modules.get(self._name) is self._package:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        rest = module.__name__.removeprefix(self._name)
        sys.modules[module.__name__] = import_module(self._package.__name__ + rest)
