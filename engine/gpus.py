"""The GPUs that this process is meant to use, found without importing torch."""

import os
import subprocess
from contextlib import suppress

GPU_WANTED = "LTUI_GPUS"
"""The variable that tells a Slurm job how many GPUs it asked for."""


def visible_gpus() -> list[str]:
    """NVIDIA's names for the GPUs, whether or not torch can use them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    with suppress(OSError, subprocess.SubprocessError):
        command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
        listed = subprocess.check_output(command, text=True, timeout=20, stderr=subprocess.DEVNULL)
        return listed.split()
    return []
