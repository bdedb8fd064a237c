"""Runs a sweep's members on this machine, from a process that outlives the terminal."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..cores import cores
from ..errors import InputError
from ..gpus import visible_gpus
from ..runs import control, liveness
from ..runs.folder import Run
from ..runs.writer import RunWriter

Slot = dict[str, str]
"""The environment that confines a worker to its share of the machine."""

CORES_PER_JOB = 4
"""By default. The small networks gain little from more."""


def slots(jobs: int | None, *, use_gpus: bool) -> list[Slot]:
    """Share out the machine: at most one job per GPU, or without any, per core."""
    gpus = visible_gpus() if use_gpus else []
    count = min(jobs or len(gpus) or max(cores() // CORES_PER_JOB, 1), len(gpus) or cores())
    threads = dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
        str(max(cores() // count, 1)),
    )
    return [threads | ({"CUDA_VISIBLE_DEVICES": gpus[n]} if gpus else {}) for n in range(count)]


def start(writers: list[RunWriter], free: list[Slot]) -> None:
    """Start the scheduler. It inherits the locks, so if it dies the runs show as interrupted."""
    for writer in writers:
        writer.set_status("queued")
    members = {str(writer.run.path): writer.lock for writer in writers}
    process = subprocess.Popen(
        control.engine_command("sweeps.local"),
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=list(members.values()),
        start_new_session=True,
    )
    assert process.stdin
    with process.stdin:
        process.stdin.write(json.dumps([members, free]).encode())
    for writer in writers:
        writer.close()


def _schedule(waiting: list[RunWriter], free: list[Slot]) -> None:
    busy: dict[control.Worker, Slot] = {}
    beaten = 0.0
    while waiting:
        for writer in [writer for writer in waiting if writer.stop_requested()]:
            waiting.remove(writer)
            with writer:
                writer.set_status("stopped")
        if time.monotonic() - beaten > liveness.HEARTBEAT_PERIOD:
            beaten = time.monotonic()
            for writer in waiting:
                liveness.beat(writer.run.path)
        for worker in [worker for worker in busy if worker.poll() is not None]:
            free.append(busy.pop(worker))
        while waiting and free:
            # A member that was renamed or deleted while it waited must not end the others.
            with suppress(OSError, InputError):
                worker = control.launch(waiting.pop(0), free[-1])
                busy[worker] = free.pop()
        time.sleep(0.1)


if __name__ == "__main__":
    locks, given = json.load(sys.stdin)
    _schedule([RunWriter(Run(Path(path)), lock) for path, lock in locks.items()], given)
