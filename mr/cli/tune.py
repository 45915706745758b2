from typing import Any

import click

from .advising import ask_and_show
from .options import advice_options


@click.command()
@click.option(
    "--objective",
    type=click.Choice(["time", "memory"], case_sensitive=False),
    default="time",
    show_default=True,
    help="What to minimise.",
)
@advice_options(budget_s=40)
def tune(**options: Any) -> None:
    """Search for the best resource and settings.

    \b
      mrbench tune job.csv --capacity 16GiB
      mrbench tune job.csv --objective memory --report tuned.html
    """
    from ..api import advising
    from ..render.advice_pages import tuning_page

    ask_and_show(advising.tune, tuning_page, options)
