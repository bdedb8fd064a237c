"""Running an ltui command from the screen, which keeps torch out of the screen's process."""

import asyncio
import os
from subprocess import DEVNULL, PIPE

from engine.errors import InputError
from engine.runs.control import module_command


async def run_ltui(*arguments: str) -> list[str]:
    """Run a command, and return its lines of output. Raises InputError with its last words."""
    process = await asyncio.create_subprocess_exec(
        *module_command("ltui", *arguments), stdin=DEVNULL, stdout=PIPE, stderr=PIPE
    )
    output, errors = (
        os.fsdecode(data).strip().splitlines() for data in await process.communicate()
    )
    if process.returncode:
        raise InputError((errors or ["it was killed"])[-1].removeprefix("ltui: "))
    return output
