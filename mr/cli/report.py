import click

from . import options
from .output import check_outputs, warn


@click.command()
@click.argument("results", nargs=-1, required=True, type=options.FILE)
@click.option("-o", "--output", type=options.FILE, required=True, metavar="FILE.html", help="The file to write.")
@options.baseline
def report(results: tuple[str, ...], output: str, baseline: str | None) -> None:
    """Write results as one self-contained HTML file.

    \b
      mrbench report results.json -o report.html
    """
    from ..api import presenting

    check_outputs(output, inputs=results)
    presenting.report(results, output, baseline=baseline)
    warn(f"Wrote {output}")
