"""The headlines of many runs, at the cost of a small file each."""

from ..errors import InputError
from ..reporting.records import Headline
from ..runs.cache import RunCache
from ..runs.catalog import Entry
from .analysis import Analysis
from .reports import kept_headline


def headline_of(entry: Entry) -> Headline | None:
    """What a finished run ships, and its figures; None for any other, or a damaged one."""
    if entry.state.status != "finished":
        return None
    run = entry.run
    try:
        try:
            choice = run.choice()
        except InputError:
            return Analysis.of_run(run).headline()
        cache = RunCache(run, entry.state)
        return kept_headline(cache, choice, lambda: Analysis.of_run(run).headline())
    except InputError:
        return None
