from typing import Any

import click

from .measuring import measure_and_show, measuring_options
from .options import workload_options


@click.command()
@workload_options(sweeps=True)
@measuring_options
def run(**options: Any) -> int:
    """Measure resources on a generated workload.

    \b
      mrbench -r pool -r binning -n 10000 -m 64
      mrbench -r pool:initial=1GiB,max=8GiB -w loader --latency
      mrbench -o results.json --plot out/
    """
    from ..api.measuring import plan_run

    return measure_and_show(plan_run, options)
