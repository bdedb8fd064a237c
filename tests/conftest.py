import os
import shutil
from contextlib import suppress

import pytest

from engine.errors import InputError
from engine.runs import control
from engine.runs.folder import Run
from tests.helpers import ltui


@pytest.fixture(scope="session", autouse=True)
def _own_user_folders(tmp_path_factory):
    """No test reads or writes the real user's cache, state or runs."""
    home = tmp_path_factory.mktemp("user")
    os.environ.update(
        LTUI_CACHE=str(home / "cache"),
        LTUI_RUNS=str(home / "runs"),
        XDG_STATE_HOME=str(home / "state"),
        HF_HOME=str(home / "hub"),
        HF_HUB_OFFLINE="1",
        OMP_NUM_THREADS="1",
        OPENBLAS_NUM_THREADS="1",
    )
    for name in ("NO_COLOR", "FORCE_COLOR", "LTUI_THEME", "COLUMNS", "LINES"):
        os.environ.pop(name, None)


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """Each test starts in an empty directory, with no runs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LTUI_RUNS", str(tmp_path / "runs"))
    yield tmp_path / "runs"
    # Workers are detached, so that of a failed test would go on beside the others.
    for manifest in tmp_path.glob("runs/*/manifest.json"):
        with suppress(InputError):
            control.request_stop(Run(manifest.parent))


@pytest.fixture(scope="session")
def _trained(tmp_path_factory, _own_user_folders):
    folder = tmp_path_factory.mktemp("trained")
    flags = "--known 6 --ensemble 2 --dropout 0.1 --mc-passes 3 --epochs 6 --shifts noise0.2"
    flags += " --shift-average"
    ltui("run", "--name", "digits", *flags.split(), env={"LTUI_RUNS": str(folder)})
    return folder / "digits"


@pytest.fixture
def trained(_trained, runs):
    """A private copy of a finished run with an ensemble, MC passes and unknown classes."""
    return Run(shutil.copytree(_trained, runs / "digits"))
