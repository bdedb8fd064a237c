"""The worker's entry point: python -P -m engine.training.worker RUN LOCK_DESCRIPTOR."""

import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from ..config.evaluations import earlier_run
from ..errors import InputError
from ..runs import liveness
from ..runs.events import Accepted
from ..runs.folder import Run
from ..runs.paths import lasting_path
from ..runs.records import Status
from ..runs.writer import RunWriter
from .failures import NO_ROOM, explain
from .finish import conclude, fit_heads
from .reporter import Reporter, StoppedError

STOP_GRACE = 60
"""Seconds to reach a checkpoint after a request to stop, before leaving without one."""


def work(writer: RunWriter) -> Status:
    """Take a run as far as it goes, and return the status that it ends with."""
    reporter = Reporter(writer)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR2):
        signal.signal(number, lambda *_: setattr(reporter, "stopping", True))
    finished = threading.Event()
    threading.Thread(target=_watch, args=(reporter, finished), daemon=True).start()
    status: Status
    problem, refused = None, False
    try:
        writer.claim()
        if writer.manifest.kind == "imported":
            writer.events.write(Accepted())
            fit_heads(reporter)
        else:
            _use_model(reporter)
        conclude(reporter)
        return "finished"
    except StoppedError:
        # Slurm's signal is a pre-emption: the job comes back, or the run shows as interrupted.
        status = "queued" if writer.manifest.job and not writer.stop_requested() else "stopped"
    except InputError as error:
        status, problem, refused = "failed", str(error), True
    except Exception as error:
        traceback.print_exc()
        full = isinstance(error, OSError) and error.errno in NO_ROOM
        status, problem = "interrupted" if full else "failed", explain(error, writer.run)
    finally:
        finished.set()
    if problem:
        # Our own path to the folder means nothing to the user.
        problem = problem.replace(str(writer.run.path), os.path.realpath(writer.run.path))
    # If even this cannot be written, the dropped lock shows the run as interrupted.
    with suppress(OSError):
        writer.set_status(status, problem, refused=refused)
    return status


def _use_model(reporter: Reporter) -> None:
    """Run the stages that need torch."""
    from .resuming import fit_to_machine

    fit_to_machine(reporter)
    manifest = reporter.writer.manifest
    if manifest.kind == "evaluated" and earlier_run(manifest.request or {}):
        from .new_data import score_new_data

        score_new_data(reporter)
    else:
        from .pipeline import run_model

        run_model(reporter)


def _watch(reporter: Reporter, finished: threading.Event) -> None:
    beaten, deadline = 0.0, None
    while not finished.wait(0.1):
        now = time.monotonic()
        if now - beaten > liveness.HEARTBEAT_PERIOD:
            liveness.beat(reporter.writer.run.path)
            beaten = now
        if reporter.stopping or reporter.writer.stop_requested():
            reporter.stopping = True
            deadline = deadline or now + STOP_GRACE
            if now > deadline:
                os._exit(1)


if __name__ == "__main__":
    # Training takes every core; the screen must still get one when a key is pressed.
    os.nice(5)
    _, folder, lock = sys.argv
    status = work(RunWriter(Run(lasting_path(Path(folder))), int(lock)))
    sys.stderr.flush()
    # Unloading torch takes half a second, and everything is on disk already.
    os._exit(status != "finished")
