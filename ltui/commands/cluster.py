"""The flags that send work to Slurm."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from engine.errors import InputError
from ltui.commands.common import with_flags

if TYPE_CHECKING:
    from engine.runs.slurm import Resources


def _flag(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Slurm", **settings)


FLAGS = {
    "slurm": Annotated[
        bool | None, _flag("--slurm", help="Submit to Slurm, and follow from here.")
    ],
    "partition": Annotated[str | None, _flag(help="The partition.")],
    "gpus": Annotated[int | None, _flag(help="GPUs per job.", min=0)],
    "cpus": Annotated[int | None, _flag(help="CPU cores per job.", min=1)],
    "memory": Annotated[int | None, _flag(help="Memory per job, in GB.", min=1)],
    "time": Annotated[
        str | None,
        _flag(
            metavar="MINUTES|H:MM:SS",
            help="Per job, 240 minutes by default; then it requeues and resumes.",
        ),
    ],
}
with_slurm_flags = with_flags(FLAGS)


def take_resources(options: dict[str, Any]) -> "Resources | None":
    """Removes the Slurm flags from `options`. None unless --slurm is among them."""
    given = {name: value for name in FLAGS if (value := options.pop(name))}
    if not given.pop("slurm", False):
        if given:
            raise InputError(f"--{next(iter(given))} needs --slurm")
        return None
    from engine.runs.slurm import Resources

    return Resources(**given)
