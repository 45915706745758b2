from typing import Any

import click

from .advising import ask_and_show
from .options import advice_options, resource


@click.command()
@resource("resource", "The resource to size.  [default: pool]", default="pool")
@click.option(
    "--passes", type=int, default=1, metavar="N", help="Repeat the trace on one pool, keeping its leftovers live."
)
@advice_options(budget_s=30)
def fit(**options: Any) -> None:
    """Find the memory that a trace or a workload needs.

    \b
      mrbench fit job.csv
      mrbench fit -n 1000 -m 4096 -r binning
    """
    from ..api import advising
    from ..render.advice_pages import fit_page

    ask_and_show(advising.fit, fit_page, options)
