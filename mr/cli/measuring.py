"""What `run` and `replay` share: their options, and carrying a sweep out."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError, MrbenchError
from ..files import write_text
from ..measure_options import DECLARATIONS
from ..units import counted
from . import options as shared
from .google_flags import GoogleFlags, google_options
from .output import check_outputs, echo, progress_display, show, warn, write_plots

if TYPE_CHECKING:
    from ..api.planning import Plan
    from ..render.page import Page
    from ..results.model import Results

measuring_options = shared.together(
    shared.resource(
        "resources",
        "A resource from `mrbench list`, as name[:key=value,...], or `all`. Repeat it for several.  "
        "[default: pool, binning, cuda]",
        multiple=True,
    ),
    *(shared.declared(name) for name, option in DECLARATIONS.items() if option.help),
    shared.plot,
    shared.gates,
    shared.as_json,
    shared.verbose,
    click.option("--phases", "show_phases", is_flag=True, help="Print where the run's own time went."),
    google_options,
)


def measure_and_show(make_plan: Callable[..., Plan], options: dict[str, Any]) -> int:
    from ..measure.ranks import MpiRanks, Ranks
    from ..measure.sweep import Interrupted
    from ..render.caveats import problems
    from ..render.comparison_page import comparison_page
    from ..render.page import Text
    from ..render.results_page import phases_page, results_page
    from ..resources.registry import ALL, expand_resources
    from ..results.comparison import check_gates, compare_results

    google = GoogleFlags.take(options)
    shown = ("plot", "as_json", "verbose", "show_phases", "fail_time", "fail_memory")
    plot, as_json, verbose, phases, fail_time, fail_memory = map(options.pop, shown)
    check_gates(fail_time, fail_memory)
    if options["compare_to"] is None and (fail_time, fail_memory) != (None, None):
        raise InputError(
            "--fail-time and --fail-memory gate on --compare-to; for two saved runs, use `mrbench compare`"
        )
    ranks = MpiRanks() if options["mpi"] or options["mpi_split"] else Ranks()
    try:
        if google.list_tests:
            return _list_tests(make_plan(**options), ranks.rank)
        plan = make_plan(**options)
        files = options["output"], google.out
        ranks.agree(lambda: None if ranks.rank else check_outputs(*files, plot=plot, inputs=plan.all_inputs))
        with progress_display(shown=ranks.rank == 0) as progress:
            results, code = make_plan(**options, progress=progress).carry_out(), 0
    except Interrupted as interrupt:
        results, code, plot = interrupt.results, 130, None
        if not len(results):
            warn("Interrupted before any benchmark had finished")
            return code
        kept = f" in {options['output']}; --resume continues" if options["output"] else ""
        warn(f"Interrupted: kept {counted(len(results), 'finished benchmark')}{kept}")
    except MrbenchError:
        if ranks.rank:  # rank 0 has the same error, and the launcher would kill it if this rank failed first
            return 0
        raise
    if ranks.rank:
        return 0
    named = expand_resources(asked) if (asked := [r for r in options["resources"] if r.strip().lower() != ALL]) else []
    page = results_page(results, short_names=True, asked_for=named)
    if results.compared_to is not None:
        for problem in problems([r for r in results.compared_to if r.status != "unsupported" or r.resource in named]):
            page.append(Text(f"In the other environment, {problem}", "strong"))
        try:
            comparison = compare_results(results.compared_to, results, fail_time, fail_memory)
        except InputError:
            _deliver(results, page, google, as_json, verbose)
            raise
        failures = [block for block in page[1:] if isinstance(block, Text) and block.tone == "strong"]
        page = comparison_page(comparison) + (page if verbose else failures)
        if as_json and not comparison.passed:
            warn("\n".join(block.text for block in page[:1] if isinstance(block, Text)))
        code = code or int(not comparison.passed)
    _deliver(
        results, page + (phases_page(results.phases) if phases and results.phases else []), google, as_json, verbose
    )
    write_plots(results, plot, plan.options.baseline)
    failed = any(
        r.status == "error" or (r.status == "unsupported" and r.resource in named)
        for r in [*results, *(results.compared_to or ())]
    )
    return code or int(failed)


def _list_tests(plan: Plan, rank: int) -> int:
    from ..measure.ranks import Ranks
    from ..results.google_benchmark import benchmark_name

    for cell in [] if rank else plan.cells(plan.device(Ranks()), Ranks()):
        echo(benchmark_name(cell.resource, cell.workload, cell.params) + "\n")
    return 0


def _deliver(results: Results, page: Page, google: GoogleFlags, as_json: bool, verbose: bool) -> None:
    from rich.console import Console

    from ..render.caveats import problems
    from ..render.exports import EXPORTS
    from ..render.terminal import to_text

    if google.out and google.out_format == "console":
        write_text(google.out, to_text(page, Console(file=io.StringIO(), width=120)))
    elif google.out:
        write_text(google.out, EXPORTS[f"google-{google.out_format}"](results))
    if google.format == "console":
        show(results, page, as_json, verbose)
    else:
        echo(EXPORTS[f"google-{google.format}"](results))
    if as_json or google.format != "console":
        for problem in problems(results.results):
            warn(problem)
    if (google.out or google.format != "console") and (untimed := sum(not r.rankable_ns for r in results)):
        warn(
            f"{untimed} of {len(results)} benchmarks have no usable time, and are left out of Google Benchmark's format"
        )
