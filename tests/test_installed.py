"""The package as a stranger gets it: built, installed elsewhere, and run far from this folder."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from benchmarks.terminal import Terminal
from engine import VERSION
from tests.helpers import long_tailed, ltui, saved_run

ROOT = Path(__file__).parent.parent


def run(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """Only what git would keep, so that an ignored file cannot hide a gap."""
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    return tmp_path / "source"


def wheel(source):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", source)
    return next(Path.cwd().glob("*.whl"))


def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=t", "-c", "user.email=t", "commit", "-m", "t", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_does_the_main_job_beside_another_engine(package, source, tmp_path):
    venv.create("env", symlinks=True)
    python, command = (tmp_path / "env/bin" / name for name in ("python", "ltui"))
    own = run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    # A path gives it the dependencies, but not this checkout, whose hook is a .pth file there.
    Path(own, "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    flags = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", *flags, package(source))
    assert run(python, "-c", "import engine; print(engine.__file__)").startswith(own)
    shipped = {p.relative_to(own) for p in Path(own).rglob("*")}
    folders = (source / name for name in ("engine", "ltui"))
    assert {p.relative_to(source) for folder in folders for p in folder.rglob("*")} <= shipped

    Path("engine.py").write_text("raise SystemExit('the wrong engine')")
    assert run(command, "--version") == f"ltui {VERSION}\n"
    assert "tau-norm" in run(command, "run", "--preset", "digits-lt", "--epochs", 3, "--name", "a")
    run(command, "export", "a", "-o", "a.pt2")
    with Terminal("open", "a", program=command) as terminal:
        terminal.wait_for("Reliability")
        terminal.press("right")
        terminal.wait_for("τ = 0.05")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ltui rep", "report"),
        ("ltui run --samp", "--sampler"),
        ("ltui run --sampler sq", "sqrt"),
        ("ltui run --preset mn", "mnist-lt"),
        ("ltui open imp", "imported"),
    ],
)
def test_shell_completion(typed, offered):
    saved_run(long_tailed())
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert ltui(env={"_LTUI_COMPLETE": "complete_bash", **words}).stdout.split() == [offered]


def test_every_command_has_help_with_an_example():
    from typer.main import get_command
    from typer.testing import CliRunner

    from ltui.cli import app

    for name in get_command(app).commands:
        assert f"Example: ltui {name}" in CliRunner().invoke(app, [name, "--help"]).stdout


@pytest.mark.parametrize(
    ("module", "extra", "arguments"),
    [
        ("transformers", "hf", "eval --model hf:a/b --data digits"),
        ("open_clip", "clip", "eval --model clip:a/b --data digits"),
        ("submitit", "slurm", "run --slurm"),
    ],
)
def test_a_missing_extra_names_its_install_command(module, extra, arguments):
    Path(f"{module}.py").write_text("raise ImportError")
    error = ltui(*arguments.split(), status=2, env={"PYTHONPATH": os.getcwd()}).stderr
    assert f"-m pip install 'longtail-tui[{extra}]'" in error
