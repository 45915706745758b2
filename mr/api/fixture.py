"""One cell, measured inside pytest-benchmark's clock."""

from typing import Any, Literal

from ..devices.detect import open_device
from ..errors import InputError
from ..measure.cell import Cell, Recorded
from ..measure.environment import describe_environment
from ..measure.measurement import Job, measure
from ..measure.passes import TimedPasses
from ..resources.registry import parse_resource
from ..results.model import Method, Result
from ..results.pytest_json import extra_info
from .inputs import Size, TraceLike, as_trace, checked_count, checked_seconds, one_point
from .planning import MOST_THREADS


def benchmark_cell(
    benchmark: Any,
    resource: str,
    trace: TraceLike | None = None,
    *,
    workload: str | None = None,
    numallocs: int | None = None,
    maxsize: int | None = None,
    seed: int | None = None,
    max_usage: Size | None = None,
    trace_device: int | None = None,
    device: str | int = "auto",
    capacity: Size | None = None,
    budget: float = 1.0,
    driver: Literal["auto", "native", "python"] = "auto",
    threads: int = 1,
    latency: bool = False,
    verify: bool = False,
) -> Result:
    chosen = open_device(device, capacity)
    axes = (numallocs, maxsize, seed, max_usage)
    if trace is not None and any(each is not None for each in (workload, *axes)):
        raise InputError("give either a trace or a workload, and not both")
    source = (
        one_point(workload or "random", chosen.capacity_bytes, *axes)
        if trace is None
        else Recorded.of(as_trace(trace, trace_device))
    )
    cell = Cell(parse_resource(resource).text, source, checked_count("threads", threads, MOST_THREADS))
    method = Method(budget_s=checked_seconds("the budget", budget), driver=driver, latency=latency, verify=verify)

    def repeat(passes: TimedPasses, budget_s: float) -> None:
        benchmark.pedantic(
            passes.run, setup=passes.prepare, teardown=passes.finish, rounds=max(passes.wanted, passes.fewest)
        )
        if len(passes.samples) > len(passes.baseline_samples):  # --benchmark-disable skips the teardown
            passes.finish()

    environment = describe_environment(chosen).model_copy(update={"harness": "pytest-benchmark"})
    result, _ = measure(Job(cell, chosen, method), repeat=repeat)
    benchmark.extra_info.update(extra_info(result, environment))
    return result
