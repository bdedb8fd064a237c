"""Ordinary faults end in one line, or in silence."""

import os
import subprocess
import sys

import pytest

from benchmarks.terminal import LTUI
from ltui import cli


def ended(command, stdout=None):
    done = subprocess.run(
        ["sh", "-c", f'"$0" {command}', LTUI], stdout=stdout, stderr=subprocess.PIPE, timeout=100
    )
    return done.returncode, done.stderr.decode()


def test_closed_streams_are_no_fault():
    assert ended("--version >&- <&-") == (0, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_stdout_names_itself():
    assert ended("--version > /dev/full") == (1, "ltui: No space left on device\n")


@pytest.mark.parametrize("flag", ["--version", "--help"])
def test_a_reader_that_has_had_enough_is_no_fault(flag):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing) as pipe:
        assert ended(flag, pipe) == (0, "")


@pytest.mark.parametrize(
    "error", [MemoryError(), RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried")]
)
def test_too_little_memory_is_one_line(monkeypatch, capsys, error):
    def fail(**_):
        raise error

    monkeypatch.setattr(cli, "app", fail)
    monkeypatch.setattr(sys, "argv", ["ltui"])
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert capsys.readouterr().err.startswith("ltui: there is too little memory")
