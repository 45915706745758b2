"""What `run` and `replay` share: their options, and carrying a sweep out."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError, MrbenchError
from ..files import write_text
from ..units import counted
from . import options as shared
from .google_flags import GoogleFlags, google_options
from .output import check_outputs, progress_display, show, warn, write_plots

if TYPE_CHECKING:
    from ..api.planning import Plan
    from ..results.model import Results

measuring_options = shared.together(
    shared.resource(
        "resources",
        "A resource from `mrbench list`, as name[:key=value,...], or `all`. Repeat it for several.  "
        "[default: pool, binning, cuda]",
        multiple=True,
    ),
    click.option("-p", "--profile", is_flag=True, help="One pass with no warm-up, in this process, marked for Nsight."),
    shared.device,
    shared.capacity,
    click.option(
        "--budget", type=float, default=1.0, show_default=True, metavar="SECONDS", help="For each cell's timed passes."
    ),
    click.option("--repetitions", type=int, default=1, metavar="N", help="Measure each cell in N fresh workers."),
    click.option(
        "--threads", type=int, multiple=True, metavar="N", help="Drive one resource from N threads. Repeat it to sweep."
    ),
    click.option(
        "--driver", type=click.Choice(["auto", "native", "python"]), default="auto", help="How calls are made."
    ),
    click.option("--latency", is_flag=True, help="Also time each call, for percentiles."),
    click.option("--verify", is_flag=True, help="Check alignment, overlap and leaks; on a GPU, contents too."),
    click.option("--touch", is_flag=True, help="On a GPU, write to each allocation."),
    click.option("--busy", is_flag=True, help="On a GPU, keep kernels in flight."),
    click.option(
        "--device-profile",
        type=shared.FILE,
        metavar="FILE",
        help="Estimate a GPU's time, with a profile from `calibrate`.",
    ),
    click.option(
        "--timeout",
        type=float,
        default=1800,
        show_default=True,
        metavar="SECONDS",
        help="Kill a cell that takes longer.",
    ),
    shared.output,
    click.option("--resume", is_flag=True, help="Keep the cells already in the output, and measure the rest."),
    shared.plot,
    shared.baseline,
    shared.as_json,
    click.option("--phases", "show_phases", is_flag=True, help="Print where the run's own time went."),
    click.option("--mpi", is_flag=True, help="Under mpiexec, run each cell on all ranks together."),
    click.option("--mpi-split", is_flag=True, help="Under mpiexec, share the cells among the ranks."),
    google_options,
)


def measure_and_show(make_plan: Callable[..., Plan], options: dict[str, Any], source: str | None = None) -> int:
    from ..measure.ranks import MpiTeam, Team
    from ..measure.sweep import Interrupted
    from ..resources.registry import ALL, expand_resources, parse_resource

    google = GoogleFlags.take(options)
    plot, baseline, as_json, phases = (options.pop(name) for name in ("plot", "baseline", "as_json", "show_phases"))
    team = MpiTeam() if options["mpi"] or options["mpi_split"] else Team()
    try:
        if google.list_tests:
            return _list_tests(make_plan(**options), team.rank)
        baseline = baseline and parse_resource(baseline).text
        if baseline and baseline not in expand_resources(list(options["resources"])):
            raise InputError(f"the baseline {baseline} is not among the resources")
        files = options["output"], google.out
        team.agree(lambda: None if team.rank else check_outputs(*files, plot=plot, inputs=(source,)))
        with progress_display(shown=team.rank == 0) as progress:
            results, code = make_plan(**options, progress=progress).carry_out(), 0
    except Interrupted as interrupt:
        results, code, plot = interrupt.results, 130, None
        if not len(results):
            warn("Interrupted before any cell had finished")
            return code
        kept = f" in {options['output']}; --resume continues" if options["output"] else ""
        warn(f"Interrupted: kept {counted(len(results), 'finished cell')}{kept}")
    except MrbenchError:
        if team.rank:  # rank 0 has the same error, and the launcher would kill it if this rank failed first
            return 0
        raise
    if team.rank:
        return 0
    _deliver(results, google, as_json, phases)
    write_plots(results, plot, baseline)
    named = expand_resources(asked) if (asked := [r for r in options["resources"] if r.strip().lower() != ALL]) else []
    failed = any(r.status == "error" or (r.status == "unsupported" and r.resource in named) for r in results)
    return code or int(failed)


def _list_tests(plan: Plan, rank: int) -> int:
    from ..measure.ranks import Team
    from ..results.google_benchmark import benchmark_name

    for cell in [] if rank else plan.cells(plan.device(Team()), Team()):
        click.echo(benchmark_name(cell.resource, cell.workload, cell.params))
    return 0


def _deliver(results: Results, google: GoogleFlags, as_json: bool, phases: bool) -> None:
    from rich.console import Console

    from ..render.caveats import problems
    from ..render.exports import EXPORTS
    from ..render.results_page import phases_page, results_page
    from ..render.terminal import print_page

    page = results_page(results, short_names=True) + (phases_page(results.phases) if phases and results.phases else [])
    if google.out and google.out_format == "console":
        print_page(page, Console(file=(text := io.StringIO()), width=120))
        write_text(google.out, text.getvalue())
    elif google.out:
        write_text(google.out, EXPORTS[f"google-{google.out_format}"](results))
    if google.format == "console":
        show(results, page, as_json)
    else:
        click.echo(EXPORTS[f"google-{google.format}"](results), nl=False)
    if as_json or google.format != "console":
        for problem in problems(results.results):
            warn(problem)
    if (google.out or google.format != "console") and (untimed := sum(not r.rankable_ns for r in results)):
        warn(f"{untimed} of {len(results)} cells have no usable time, and are left out of Google Benchmark's format")
