import click

from . import options
from .output import show


@click.command()
@click.argument("old", type=options.FILE)
@click.argument("new", type=options.FILE, required=False)
@options.gates
@click.option(
    "--format",
    "name",
    type=click.Choice(["table", "markdown", "json"], case_sensitive=False),
    default="table",
    help="What to print.",
)
@options.as_json
def compare(
    old: str, new: str | None, fail_time: float | None, fail_memory: float | None, name: str, as_json: bool
) -> int:
    """Show each benchmark's change between two runs, and gate on it.

    Either gate also fails on a benchmark that newly fails. Time needs --repetitions 3 or more on both sides.

    \b
      mrbench compare main.json branch.json --fail-memory 2 --fail-time 10
    """
    from ..api import presenting
    from ..render.comparison_page import comparison_page
    from ..render.markdown import to_markdown

    comparison = presenting.compare(old, new, fail_time=fail_time, fail_memory=fail_memory)
    if name == "markdown" and not as_json:
        click.echo(to_markdown(comparison_page(comparison)), nl=False)
    else:
        show(comparison, comparison_page(comparison), as_json or name == "json")
    return 0 if comparison.passed else 1
