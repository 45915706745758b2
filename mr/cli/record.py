import click

from .options import FILE
from .output import warn


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-o", "--output", type=FILE, required=True, metavar="FILE.csv", help="The log to write.")
@click.option("--cupy", is_flag=True, help="Route CuPy's allocations through RMM, so that they are logged.")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def record(output: str, cupy: bool, command: tuple[str, ...]) -> int:
    """Record a Python program's RMM allocations.

    The program runs unmodified, in any environment, and its exit code is passed on.

    \b
      mrbench record -o job.csv -- python job.py --rows 1000
    """
    from ..recording.recorder import record_command

    recording = record_command(command, output, cupy=cupy)
    if recording.logs:
        several = " (one for each process and device, longest first)" * (len(recording.logs) > 1)
        warn(f"Recorded {', '.join(map(str, recording.logs))}{several}")
    else:
        warn(
            f"Warning: nothing was recorded, and {output} was not written. The program must allocate through RMM's "
            "per-device resource (for CuPy, add --cupy), under a Python started without -E, -I or -S"
        )
    return recording.exit_code
