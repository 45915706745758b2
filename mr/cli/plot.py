import click

from . import options
from .output import write_plots


@click.command()
@click.argument("results", nargs=-1, required=True, type=options.FILE)
@click.option(
    "-o", "--output", type=options.FOLDER, required=True, metavar="DIR", help="Where the PNG and SVG files go."
)
@options.baseline
def plot(results: tuple[str, ...], output: str, baseline: str | None) -> None:
    """Draw figures from results files.

    It also reads Google Benchmark's JSON and pytest-benchmark's. Several files are drawn side by side.

    \b
      mrbench plot results.json -o out/
    """
    write_plots(list(results), output, baseline)
