import click

from . import options
from .output import check_outputs, show, write_plots


@click.command()
@click.argument("file", type=options.FILE)
@options.trace_device
@options.output
@options.plot
@options.as_json
@options.verbose
def inspect(
    file: str, trace_device: int | None, output: str | None, plot: str | None, as_json: bool, verbose: bool
) -> None:
    """Show what a trace holds.

    \b
      mrbench inspect snapshot.pickle --plot out/
    """
    from ..api import traces
    from ..render.trace_page import inspection_page

    check_outputs(output, plot=plot, inputs=(file,))
    found = traces.inspect(file, trace_device=trace_device)
    if output:
        found.save(output)
    show(found, inspection_page(found), as_json, verbose)
    write_plots(found, plot)
