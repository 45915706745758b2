from functools import partial
from typing import Any

import click

from .measuring import measure_and_show, measuring_options
from .options import FILE, trace_device


@click.command()
@click.argument("file", type=FILE)
@trace_device
@measuring_options
def replay(file: str, **options: Any) -> int:
    """Measure resources on a recorded trace.

    FILE is an RMM log, a PyTorch snapshot or profiler trace, an Nsight Systems export or a lifetime table.

    \b
      mrbench replay job.csv -r all
      mpiexec -n 8 mrbench replay 'job.dev{rank}.csv' --mpi
    """
    from ..api.measuring import plan_replay

    return measure_and_show(partial(plan_replay, file), options)
