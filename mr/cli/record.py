from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from .options import FILE, capacity
from .output import warn

if TYPE_CHECKING:
    from ..recording.recorder import Recording

_ONLY_ADDRESSES = (
    "the simulated device has addresses but no memory, so copies, kernels, new streams, RMM's arena, CuPy and "
    "PyTorch all fail on it. A program that uses them has to be recorded on a GPU"
)
_NO_GPU = "there is no GPU here. If the program only allocates through RMM, add --device sim"


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", type=FILE, required=True, metavar="FILE", help="The log, or the snapshot, to write.")
@click.option("--cupy", is_flag=True, help="Route CuPy's allocations through RMM, so that they are logged.")
@click.option("--stacks", is_flag=True, help="Keep Python stacks in FILE.stacks; for PyTorch, C++ frames too.")
@click.option(
    "--device",
    type=click.Choice(["auto", "sim"], case_sensitive=False),
    default="auto",
    help="With sim, a program that only allocates through RMM needs no GPU.",
)
@capacity
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def record(output: str, command: tuple[str, ...], **options: Any) -> int:
    """Record a Python program's RMM or PyTorch allocations.

    The program runs unmodified, in any environment, and its exit code is passed on.

    \b
      mrbench record -o job.csv --stacks -- python job.py --rows 1000
      mrbench record -o train.pickle -- python train.py
    """
    from ..recording.recorder import record_command

    recording, simulated = record_command(command, output, **options), options["device"] == "sim"
    if not recording.logs:
        warn(f"Warning: nothing was recorded, and {output} was not written: {_why_empty(recording, simulated)}")
        return recording.exit_code
    several = " (one for each process and device, longest first)" * (len(recording.logs) > 1)
    warn(f"Recorded {', '.join(map(str, recording.logs))}{several}")
    if "no_gpu" in recording.seen and not simulated:
        warn(f"Warning: its requests failed because {_NO_GPU}")
    elif simulated and recording.exit_code and "out_of_memory" not in recording.seen:
        warn(f"If the program failed with a CUDA error: {_ONLY_ADDRESSES}")
    return recording.exit_code


def _why_empty(recording: Recording, simulated: bool) -> str:
    from ..devices.detect import probe_driver

    if "started" not in recording.seen:
        return "the command started no Python, or started it with -E, -I or -S, or without PYTHONPATH"
    if simulated and (recording.exit_code or "torch_imported" in recording.seen):
        return _ONLY_ADDRESSES
    if not recording.seen & {"rmm_imported", "torch_imported"}:
        return "the program imported neither RMM nor PyTorch. For CuPy, add --cupy"
    if not simulated and probe_driver().state in ("none", "no_device"):
        return _NO_GPU if "rmm_imported" in recording.seen else "PyTorch needs a GPU, and there is none here"
    if "rmm_imported" in recording.seen:
        return "the program did not allocate through RMM's per-device resource. For CuPy, add --cupy"
    return "the program did not use PyTorch on a GPU, or was killed before it could save a snapshot"
