"""The worker, in the tests' own process, which has torch loaded already."""

from unittest.mock import patch

from engine.config.request import resolve
from engine.runs import control
from engine.training.worker import work


def worked(writer):
    """The run once the worker has taken it as far as it goes."""
    with writer, patch("signal.signal"):
        work(writer)
    return writer.run


def started(name="a", **options):
    return worked(control.create(name, "trained", resolve(None, None, options)))
