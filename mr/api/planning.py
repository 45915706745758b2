"""From the options of `run` and `replay` to a sweep that is ready to start. Bad input is refused here."""

import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from ..devices.base import Device
from ..devices.detect import open_device
from ..errors import InputError
from ..files import PathLike, check_writable, is_stream
from ..measure.cell import Cell, Recorded
from ..measure.environment import describe_environment
from ..measure.measurement import Job
from ..measure.other_environment import other_environment
from ..measure.phases import Phases
from ..measure.ranks import MpiRanks, Ranks
from ..measure.sweep import Progress, Sweep
from ..measure_options import MOST_THREADS, MeasureOptions
from ..resources.registry import DEFAULT_RESOURCE, expand_resources, parse_resource
from ..results.google_benchmark import benchmark_name
from ..results.loading import load_profile, load_results
from ..results.model import Method, Results
from ..specs import files_named
from ..trace.model import check_length
from ..workloads.registry import WorkloadSpec

MOST_CELLS = 10_000
Sources = Callable[[Device, Ranks], list[WorkloadSpec] | list[Recorded]]


@dataclass(frozen=True)
class Plan:
    resources: list[str]
    sources: Sources
    options: MeasureOptions
    inputs: tuple[PathLike, ...]
    phases: Phases | None
    progress: Progress | None

    @classmethod
    def of(
        cls, resources: list[str], sources: Sources, keywords: Mapping[str, Any], inputs: tuple[PathLike, ...] = ()
    ) -> Self:
        rest = dict(keywords)
        phases, progress = rest.pop("phases", None), rest.pop("progress", None)
        options = MeasureOptions.checked(rest)
        options = replace(options, baseline=None if options.baseline is None else parse_resource(options.baseline).text)
        plan = cls(resources, sources, options, inputs, phases, progress)
        if options.baseline and options.baseline not in plan.specs:
            raise InputError(f"the baseline {options.baseline} is not among the resources")
        return plan

    @property
    def specs(self) -> list[str]:
        return expand_resources(self.resources or ([DEFAULT_RESOURCE] if self.options.profile else []))

    @property
    def all_inputs(self) -> tuple[PathLike, ...]:
        options = self.options
        return *self.inputs, *files_named(self.resources), *filter(None, (options.device_profile, options.compare_to))

    def carry_out(self) -> Results:
        ranks = MpiRanks() if self.options.mpi or self.options.mpi_split else Ranks()
        with ranks.guarded(), ExitStack() as cleanup:
            sweep = ranks.agree(lambda: self._sweep(ranks, cleanup))
            if len({tuple(keys) for keys in ranks.share([job.cell.key for job in sweep.jobs])}) > 1:
                raise InputError("the ranks have different benchmarks: on GPUs of different sizes, give --max-usage")
            sweep.done, sweep.ratios = ranks.share((sweep.done, sweep.ratios))[0]
            results = sweep.run()
        if self.phases:
            self.phases.add(sweep.phases.tree())
        return results

    def cells(self, device: Device, ranks: Ranks) -> list[Cell]:
        options, resources, sources = self.options, self.specs, self.sources(device, ranks)
        if len(sources) * len(options.threads) * len(resources) > MOST_CELLS:
            raise InputError(f"the sweep has more benchmarks than the limit of {MOST_CELLS:,}")
        for source in sources:
            operations = source.operations if isinstance(source, WorkloadSpec) else len(source.content)
            if options.recorded_threads and (isinstance(source, WorkloadSpec) or source.content.threads > MOST_THREADS):
                raise InputError(f"--recorded-threads is for `replay`, of a trace with at most {MOST_THREADS} threads")
            check_length(operations * max(options.threads), f"on {max(options.threads)} threads, the trace")
        cells = [
            Cell(resource, source, count, options.touch, options.busy, options.recorded_threads)
            for source in sources
            for count in options.threads
            for resource in resources
        ]
        return _filtered(list({cell.key: cell for cell in cells}.values()), options.filter)

    def device(self, ranks: Ranks) -> Device:
        return open_device(self.options.device, self.options.capacity, ranks.local_rank)

    def _sweep(self, ranks: Ranks, cleanup: ExitStack) -> Sweep:
        options, output = self.options, self.options.output
        if ranks.rank == 0:
            check_writable(output, inputs=self.all_inputs)
        device = self.device(ranks)
        if (options.touch or options.busy) and not device.has_driver:
            raise InputError("--touch and --busy need a GPU: the simulated device has no memory and runs no kernels")
        profile = load_profile(options.device_profile) if options.device_profile else None
        if profile and not device.stand_in_call_ns:
            raise InputError("--device-profile estimates a GPU from the simulated device: add --device sim")
        jobs = [Job(cell, device, options, profile) for cell in self.cells(device, ranks)]
        sweep = Sweep(jobs, describe_environment(device), options, ranks)
        if options.compare_to is not None:
            interpreter, sweep.other_environment = cleanup.enter_context(other_environment(options.compare_to, device))
            sweep.jobs = [*jobs, *(replace(job, interpreter=interpreter) for job in jobs)]
        if ranks.rank == 0:
            sweep.progress = self.progress or sweep.progress
            # A pipe cannot be rewritten, so it gets only the finished document.
            rewritable = output is not None and not is_stream(Path(output))
            sweep.save = lambda results: results.save(output) if output and (rewritable or results.complete) else None
            if options.resume:
                _resume(sweep, output)
        return sweep


def _filtered(cells: list[Cell], pattern: str | None) -> list[Cell]:
    if not pattern or pattern == "all":
        return cells
    try:
        wanted = re.compile(pattern.removeprefix("-"))
    except re.error as error:
        raise InputError(f"the filter {pattern!r} is not a regular expression: {error}") from None
    names = [benchmark_name(cell.resource, cell.workload, cell.params) for cell in cells]
    kept = [
        cell for cell, name in zip(cells, names, strict=True) if bool(wanted.search(name)) != pattern.startswith("-")
    ]
    if not kept:
        raise InputError(f"the filter {pattern!r} leaves no benchmark; they are named like {names[0]}")
    return kept


def _resume(sweep: Sweep, output: PathLike | None) -> None:
    if output is None:
        raise InputError("--resume needs -o FILE, the results to continue")
    if not Path(output).exists():
        return
    earlier = load_results(output)
    differences = earlier.environment.differences(sweep.environment)
    before = dict(earlier.method or Method())
    if before["device_profile"] is None and any(result.estimate for result in earlier):  # older files have no digest
        profile = sweep.jobs[0].device_profile
        alike = profile and all(r.estimate.profile == profile.environment.device.name for r in earlier if r.estimate)
        before["device_profile"] = sweep.method["device_profile"] if alike else "another"
    differences += [f"{key}: {before[key]} and {now}" for key, now in sweep.method.items() if before[key] != now]
    if earlier.compared_to is not None and sweep.other_environment:
        differences += earlier.compared_to.environment.differences(sweep.other_environment)
    elif earlier.compared_to is not None or sweep.other_environment:
        differences.append("--compare-to")
    split = sweep.options.mpi_split
    ranks = 0 if sweep.ranks.size == 1 and not split else 1 if split else sweep.ranks.size
    if any(len(result.ranks) != ranks for result in earlier):
        differences.append("the number of ranks")
    done = {result.key: result for result in earlier}
    for cell in (job.cell for job in sweep.jobs):
        digest = done[cell.key].trace_digest if cell.key in done and sweep.ranks.size == 1 else None
        if digest and "file" in cell.params and digest != cell.trace().digest():
            differences.append(f"the contents of {cell.params['file']}")
            break
    if differences:
        raise InputError(f"cannot resume {output}: it was measured differently ({'; '.join(differences)})")
    sweep.done = {
        (elsewhere, result.key): result
        for elsewhere, results in ((False, earlier), (True, earlier.compared_to or ()))
        for result in results
    }
    sweep.ratios = {ratio.key: ratio for ratio in earlier.ratios}
    for job in sweep.jobs:  # a worker may have been killed, or a library missing, for a reason that has passed
        if job.key in sweep.done and sweep.done[job.key].status in ("error", "unsupported"):
            del sweep.done[job.key]
