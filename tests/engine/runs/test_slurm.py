"""Against a real one-node Slurm on loopback, which these tests start and stop."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from benchmarks.terminal import Terminal
from engine.runs import catalog
from tests.helpers import ltui, run_report, wait_until

pytestmark = pytest.mark.slurm


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    host = socket.gethostname().split(".")[0]
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        (folder / "key").write_bytes(os.urandom(1024))
        (folder / "key").chmod(0o600)
        settings = {
            "ClusterName": "ltui",
            "SlurmctldHost": f"{host}(127.0.0.1)",
            "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
            "AuthInfo": f"socket={folder}/munge,cred_expire=5",
            "SlurmUser": "root",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "controller.pid",
            "SlurmdPidFile": folder / "node.pid",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
            "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=2",
            "PartitionName": "main Nodes=ALL Default=YES State=UP",
        }
        (folder / "slurm.conf").write_text(
            "".join(f"{key}={value}\n" for key, value in settings.items())
        )
        for part in ("state", "spool"):
            (folder / part).mkdir()
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        munge = [
            f"--key-file={folder}/key",
            f"--socket={folder}/munge",
            f"--pid-file={folder}/munge.pid",
            f"--seed-file={folder}/seed",
        ]
        daemons = [subprocess.Popen(["munged", "-F", "-f", *munge])]
        try:
            wait_until((folder / "munge").exists)
            daemons += [subprocess.Popen([daemon, "-D"]) for daemon in ("slurmctld", "slurmd")]
            wait_until(lambda: slurm("sinfo", "-h", "-o", "%t") == "idle")
            yield
        finally:
            slurm("scancel", "--partition=main")
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_an_ensemble_is_an_array_that_survives_requeueing_with_the_local_results():
    Path("engine.py").write_text("raise SystemExit('the user has an engine.py of their own')")
    flags = ["--ensemble", 2, "--epochs", 120, "--threads", 1]
    ltui(
        "run",
        "--name",
        "far",
        *flags,
        "--slurm",
        "--partition",
        "main",
        "--time",
        "0:10:00",
        "--detach",
    )
    run = catalog.find("far")
    job = run.manifest().job.id
    assert job.endswith("_0")
    with Terminal("open", "far") as terminal:
        terminal.wait_for("model 2")
    # What Slurm sends when time runs out: submitit then requeues the job.
    slurm("scancel", "--signal=USR2", job)
    wait_until(lambda: run.state().status == "queued")
    wait_until(lambda: run.state().status not in ("queued", "running"), 240)
    assert run.state().status == "finished"
    assert run.part(1).state().status == "finished"
    ltui("run", "--name", "near", *flags)
    assert run_report(run)["rows"] == run_report(catalog.find("near"))["rows"]


def test_a_sweep_is_an_array():
    Path("s.toml").write_text("epochs = 2\n[grid]\nseed = [0, 1, 2]")
    assert "3 finished" in ltui("sweep", "s.toml", "--slurm").stdout
    assert len({entry.state.job.id.split("_")[0] for entry in catalog.entries()}) == 1


def test_stop_ends_running_and_waiting_jobs():
    for name in "ab":
        ltui("run", "--name", name, "--epochs", 9999, "--slurm", "--cpus", 2, "--detach")
    wait_until(lambda: catalog.find("a").history().members)
    assert catalog.find("b").state().status == "queued"
    assert ltui("stop", "b", "a").stderr.count("stopped") == 2
    wait_until(lambda: not slurm("squeue", "-h"))


def test_a_refused_job_leaves_no_run():
    assert "partition" in ltui("run", "--slurm", "--partition", "nowhere", status=2).stderr
    assert not catalog.entries()
