"""The flags that send work to Slurm."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.errors import InputError

if TYPE_CHECKING:
    from engine.runs.slurm import Resources


def _flag(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Slurm", **settings)


Slurm = Annotated[bool, _flag("--slurm", help="Submit to Slurm, and follow from here.")]
Partition = Annotated[str | None, _flag(help="The partition.")]
Gpus = Annotated[int, _flag(help="GPUs per job.", min=0)]
Cpus = Annotated[int | None, _flag(help="CPU cores per job.", min=1)]
Memory = Annotated[int | None, _flag(help="Memory per job, in GB.", min=1)]
Time = Annotated[
    str | None,
    _flag(
        "--time",
        metavar="MINUTES|H:MM:SS",
        help="Per job, 240 minutes by default; then it requeues and resumes.",
    ),
]


def resources(
    slurm: bool,
    partition: str | None,
    gpus: int,
    cpus: int | None,
    memory: int | None,
    time: str | None,
) -> "Resources | None":
    if not slurm:
        if any((partition, gpus, cpus, memory, time)):
            raise InputError("--partition, --gpus, --cpus, --memory and --time need --slurm")
        return None
    from engine.runs.slurm import Resources

    return Resources(partition, gpus, cpus, time or Resources.time, memory)
