import os
import time
from pathlib import Path

from engine.files import ABANDONED_AFTER, write_output


def test_writing_clears_away_only_what_killed_writers_left_long_ago(tmp_path):
    old, fresh, theirs = f".partial-{'a' * 16}", f".partial-{'b' * 16}", ".partial-notes"
    for name in (old, fresh, theirs):
        Path(name).touch()
    for name in (old, theirs):
        os.utime(name, (0, time.time() - 2 * ABANDONED_AFTER))
    write_output(tmp_path / "report.md", b"")
    assert set(os.listdir()) == {fresh, theirs, "report.md"}
