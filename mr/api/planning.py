"""From the options of `run` and `replay` to a sweep that is ready to start. Bad input is refused here."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

from ..devices.base import Device
from ..devices.detect import open_device
from ..errors import InputError
from ..files import PathLike, check_writable, is_stream
from ..measure.cell import Cell, Recorded
from ..measure.environment import describe_environment
from ..measure.measurement import Job
from ..measure.phases import Phases
from ..measure.ranks import MpiTeam, Team
from ..measure.sweep import DEFAULT_TIMEOUT_S, Progress, Sweep
from ..resources.registry import expand_resources
from ..results.google_benchmark import benchmark_name
from ..results.loading import load_profile, load_results
from ..results.model import Method, Results
from ..specs import one_of, unknown_name
from ..trace.model import check_length
from ..workloads.registry import Point
from .inputs import Size, checked_count, checked_seconds, listed

MOST_THREADS, MOST_REPETITIONS, MOST_CELLS = 256, 1000, 10_000
Sources = Callable[[Device, Team], list[Point] | list[Recorded]]


class MeasureOptions(TypedDict, total=False):
    """The keywords that `run` and `replay` share. Each means what its flag does."""

    device: str | int
    capacity: Size | None
    budget: float
    driver: Literal["auto", "native", "python"]
    threads: int | Iterable[int]
    repetitions: int
    timeout: float
    latency: bool
    verify: bool
    touch: bool
    busy: bool
    profile: bool
    device_profile: PathLike | None
    output: PathLike | None
    resume: bool
    mpi: bool
    mpi_split: bool
    filter: str | None
    """A regular expression on Google Benchmark names; a leading `-` excludes."""
    phases: Phases | None
    progress: Progress | None


@dataclass(frozen=True)
class Plan:
    resources: list[str]
    sources: Sources
    options: MeasureOptions
    inputs: tuple[PathLike, ...] = ()

    def carry_out(self) -> Results:
        team = MpiTeam() if self.options.get("mpi") or self.options.get("mpi_split") else Team()
        with team.guarded():
            sweep = team.agree(lambda: self._sweep(team))
            if len({tuple(keys) for keys in team.share([job.cell.key for job in sweep.jobs])}) > 1:
                raise InputError("the ranks have different cells: on GPUs of different sizes, give --max-usage")
            sweep.done = team.share(sweep.done)[0]
            results = sweep.run()
        if phases := self.options.get("phases"):
            phases.add(sweep.phases.tree())
        return results

    def cells(self, device: Device, team: Team) -> list[Cell]:
        options = self.options
        threads = dict.fromkeys(
            checked_count("threads", n, MOST_THREADS) for n in listed(options.get("threads")) or [1]
        )
        resources = expand_resources(self.resources or (["pool"] if options.get("profile") else []))
        sources = self.sources(device, team)
        if len(sources) * len(threads) * len(resources) > MOST_CELLS:
            raise InputError(f"the sweep has more cells than the limit of {MOST_CELLS:,}")
        for source in sources:
            operations = source.operations if isinstance(source, Point) else len(source.content)
            check_length(operations * max(threads), f"on {max(threads)} threads, the trace")
        cells = [
            Cell(resource, source, count, options.get("touch", False), options.get("busy", False))
            for source in sources
            for count in threads
            for resource in resources
        ]
        return _filtered(list({cell.key: cell for cell in cells}.values()), options.get("filter"))

    def device(self, team: Team) -> Device:
        return open_device(self.options.get("device", "auto"), self.options.get("capacity"), team.local_rank)

    def _sweep(self, team: Team) -> Sweep:
        options, output = self.options, self.options.get("output")
        for key in options.keys() - MeasureOptions.__annotations__.keys():
            raise unknown_name("keyword", key, MeasureOptions.__annotations__)
        method = Method.model_validate(
            {name: options[name] for name in Method.model_fields if name in options}  # type: ignore[literal-required]
            | {
                "budget_s": checked_seconds("the budget", options.get("budget", 1.0)),
                "driver": one_of("auto", "native", "python")(options.get("driver", "auto")),
            }
        )
        repetitions = checked_count("repetitions", options.get("repetitions", 1), MOST_REPETITIONS)
        if method.profile and (repetitions > 1 or method.latency or method.verify):
            raise InputError(
                "--profile makes exactly one pass, so it cannot go with --repetitions, --latency or --verify"
            )
        if team.rank == 0:
            check_writable(output, inputs=self.inputs)
        device = self.device(team)
        if device.simulated and (method.touch or method.busy):
            raise InputError("--touch and --busy need a GPU: the simulated device has no memory and runs no kernels")
        profile = load_profile(path) if (path := options.get("device_profile")) else None
        if profile and not device.simulated:
            raise InputError("--device-profile estimates a GPU from the simulated device: add --device sim")
        sweep = Sweep(
            [Job(cell, device, method, profile) for cell in self.cells(device, team)],
            describe_environment(device),
            method,
            repetitions,
            checked_seconds("the timeout", options.get("timeout", DEFAULT_TIMEOUT_S)),
            team,
            split=options.get("mpi_split", False),
        )
        if team.rank == 0:
            sweep.progress = options.get("progress") or sweep.progress
            # A pipe cannot be rewritten, so it gets only the finished document.
            rewritable = output is not None and not is_stream(Path(output))
            sweep.save = lambda results: results.save(output) if output and (rewritable or results.complete) else None
            if options.get("resume"):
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
    before = earlier.method or Method()
    differences += [
        f"{key}: {value} and {getattr(sweep.method, key)}"
        for key, value in before
        if value != getattr(sweep.method, key)
    ]
    ranks = 0 if sweep.team.size == 1 and not sweep.split else 1 if sweep.split else sweep.team.size
    if any(len(result.ranks) != ranks for result in earlier):
        differences.append("the number of ranks")
    done = {result.key: result for result in earlier}
    for cell in (job.cell for job in sweep.jobs):
        digest = done[cell.key].trace_digest if cell.key in done and sweep.team.size == 1 else None
        if digest and "file" in cell.params and digest != cell.trace().digest():
            differences.append(f"the contents of {cell.params['file']}")
            break
    if differences:
        raise InputError(f"cannot resume {output}: it was measured differently ({'; '.join(differences)})")
    sweep.done = done
