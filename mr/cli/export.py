from pathlib import Path

import click

from ..files import write_text
from .options import FILE
from .output import check_outputs, echo

_BY_SUFFIX = {".md": "markdown", ".json": "json"}


@click.command()
@click.argument("results", type=FILE)
@click.option(
    "--format",
    "name",
    metavar="FORMAT",
    help="csv, markdown, json, google-json or google-csv.  [default: by the file's ending, or csv]",
)
@click.option("-o", "--output", type=FILE, metavar="FILE", help="Write here instead of printing.")
def export(results: str, name: str | None, output: str | None) -> None:
    """Convert results to CSV, Markdown or Google's formats.

    \b
      mrbench export results.json -o results.csv
      mrbench export results.json --format markdown
    """
    from ..api import presenting

    check_outputs(output, inputs=(results,))
    text = presenting.export(
        results, name.lower() if name else _BY_SUFFIX.get(Path(output or "").suffix.lower(), "csv")
    )
    if output:
        write_text(output, text)
    else:
        echo(text)
