from typing import Any

import click

from ..specs import files_named
from .options import FILE, workload_options
from .output import check_outputs, warn


@click.command()
@workload_options(sweeps=False)
@click.option("-o", "--output", type=FILE, required=True, metavar="FILE.csv", help="Gzipped if it ends in .gz.")
def generate(workload: str | None, output: str, **axes: Any) -> None:
    """Write a workload as an RMM log.

    \b
      mrbench generate -n 1000 -m 64 -o random.csv
    """
    from ..api import traces
    from ..trace.writer import write_trace

    check_outputs(output, inputs=files_named([workload]))
    trace = traces.generate(workload or "random", **axes)
    write_trace(trace, output)
    set_up = ["a log cannot mark where timing begins, so a replay of it times the set-up too"] * bool(trace.timed_from)
    for warning in [*trace.warnings, *set_up]:
        warn(f"Warning: {warning}")
    warn(f"Wrote {len(trace):,} operations to {output}")
