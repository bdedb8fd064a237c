"""Runs as Slurm jobs, through submitit."""

import os
import re
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import which
from typing import Any

from ..errors import InputError, first_line, missing_extra
from ..gpus import GPU_WANTED
from . import control
from .folder import Run
from .records import SlurmJob
from .squeue import JOB_NAME
from .writer import RunWriter

WARNING_SECONDS = 30
"""Before its time is up, a job gets this long to write a checkpoint and requeue."""

CLIENT_SETTINGS = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
"""The variables that say how to reach Slurm, where the rest describe the job that has them."""


@dataclass(frozen=True)
class Resources:
    partition: str | None = None
    gpus: int = 0
    cpus: int | None = None
    time: str = "240"
    memory: int | None = None

    def __post_init__(self) -> None:
        """Refuses what can be refused before any run is made."""
        try:
            import submitit  # noqa: F401
        except ImportError:
            raise missing_extra("submitit", "slurm") from None
        if not which("sbatch"):
            raise InputError("--slurm needs sbatch, which is not on this machine's PATH")
        if not re.fullmatch(r"(\d+-)?\d+(:\d\d){0,2}", self.time):
            raise InputError(f"the time '{self.time}' is not minutes, H:MM:SS or D-H:MM:SS")


def submit(writers: list[RunWriter], resources: Resources) -> None:
    """One array job, with a task per run, and per fold or further member of an ensemble."""
    import submitit

    writers = [*writers, *(part for writer in writers for part in control.open_parts(writer))]
    executor = submitit.SlurmExecutor(writers[0].run.path.parent / ".slurm", max_num_timeout=1000)
    parameters = {
        "partition": resources.partition,
        "gres": f"gpu:{resources.gpus}" if resources.gpus else None,
        "cpus_per_task": resources.cpus,
        "mem": f"{resources.memory}G" if resources.memory else None,
    }
    executor.update_parameters(
        job_name=JOB_NAME,
        signal_delay_s=WARNING_SECONDS,
        # As -P does: the job starts in the user's directory, which may have an engine.py.
        setup=["export PYTHONSAFEPATH=1", f"export {GPU_WANTED}={resources.gpus}"],
        additional_parameters={"time": resources.time, "requeue": True},
        **{name: value for name, value in parameters.items() if value},
    )
    try:
        with _outside_any_job():
            jobs = executor.map_array(_Task(), [str(writer.run.path) for writer in writers])
    except submitit.core.utils.FailedJobError as error:
        problem = f"Slurm refused the job: {first_line(error)}"
        for writer in writers:
            with writer:
                writer.set_status("failed", problem, refused=True)
        raise InputError(problem) from None
    for writer, job in zip(writers, jobs, strict=True):
        with writer:
            queued = SlurmJob(job.job_id, time.time(), os.getuid())
            writer.write(replace(writer.manifest, status="queued", job=queued))


@contextmanager
def _outside_any_job() -> Iterator[None]:
    """Hide the variables of a job that this process is in, which srun would take as requests.

    submitit's `clean_env` also hides SLURM_CONF and the user's own SBATCH_ACCOUNT.
    """
    inherited = {}
    if "SLURM_JOB_ID" in os.environ:
        prefixes = ("SLURM_", "SLURMD_", "SUBMITIT_", "CUDA_VISIBLE_DEVICES")
        names = [name for name in os.environ if name.startswith(prefixes)]
        inherited = {name: os.environ.pop(name) for name in names if name not in CLIENT_SETTINGS}
    try:
        yield
    finally:
        os.environ.update(inherited)


class _Task:
    """What a job does, each time that it is started or requeued."""

    worker: control.Worker | None = None

    def __call__(self, path: str) -> None:
        run = Run(Path(path))
        # The submitter records the job, then lets go of the run.
        for _ in range(600):
            if run.manifest().job:
                break
            time.sleep(0.1)
        writer = RunWriter(run)
        if writer.manifest.status == "finished" or writer.stop_requested():
            return writer.close()
        # On the class, since submitit pickles the instance when it requeues.
        _Task.worker = control.launch(writer)
        _Task.worker.wait()
        return None

    def checkpoint(self, path: str) -> Any:
        """submitit calls this from its signal handler when the job is pre-empted or out of time."""
        from submitit.helpers import DelayedSubmission

        if self.worker:
            # Not Popen.wait, whose lock the interrupted call holds.
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(self.worker.pid, signal.SIGTERM)
                os.waitpid(self.worker.pid, 0)
        return DelayedSubmission(_Task(), path)
