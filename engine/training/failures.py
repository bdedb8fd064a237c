"""What to tell the user of an error that ended a worker."""

import errno

from ..errors import cause, first_line, is_out_of_memory
from ..runs.folder import Run

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: Exception, run: Run) -> str:
    """One line with the cause and, for an ordinary fault, the way on."""
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return f"cannot write: {cause(error)}; make room for the run and the cache, and resume it"
    if not is_out_of_memory(error):
        return f"{type(error).__name__}: {first_line(error)}"
    batch_size = run.manifest().config.get("batch_size", 0)
    if _was_training(run) and batch_size >= 4:
        return f"training ran out of memory; resume it with --batch-size {batch_size // 2}"
    return (
        "there is too little memory; resume it where there is more, or start a run with a smaller"
        " --image-size, --model or --limit"
    )


def _was_training(run: Run) -> bool:
    return any(
        len(curves.loss) < curves.epochs * curves.steps_per_epoch
        for curves in run.history().members.values()
    )
