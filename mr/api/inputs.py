"""The forms in which callers name traces."""

import os
from dataclasses import dataclass

from ..advise.named_trace import NamedTrace
from ..checks import listed
from ..errors import InputError
from ..files import PathLike, readable
from ..results.labels import cell_label
from ..trace.model import Trace
from ..workloads.registry import WorkloadSpec, sweep_specs

Size = int | str
TraceLike = Trace | PathLike


def as_trace(source: TraceLike, trace_device: int | None, *, state_will_do: bool = False) -> Trace:
    if isinstance(source, Trace):
        return source
    from ..trace.formats import (  # pyarrow is slow to import, and workloads do not need it
        read_trace_or_state,
        with_history,
    )
    from ..trace.source import Source

    trace = read_trace_or_state(Source(source), trace_device)
    return trace if state_will_do else with_history(trace)


@dataclass(frozen=True)
class WorkloadChoice:
    """The keywords that name one trace of a workload."""

    workload: str | None = None
    numallocs: int | None = None
    maxsize: int | None = None
    seed: int | None = None
    max_usage: Size | None = None

    @property
    def given(self) -> bool:
        return self != WorkloadChoice()

    def spec(self, capacity: int) -> WorkloadSpec:
        """Where a sweep would be, this is its first count and its largest size: 1000 and 4096 for `random`."""
        axes = listed(self.numallocs), listed(self.maxsize), self.seed, self.max_usage
        first, *others = sweep_specs(self.workload or "random", capacity, *axes, sweep=False)
        if others:
            raise InputError("this takes one trace, so -n and -m cannot be 0, which sweeps")
        return first


def named_trace(
    source: TraceLike | None, trace_device: int | None, choice: WorkloadChoice, capacity: int, state_will_do: bool
) -> NamedTrace:
    if (source is not None) == choice.given:
        raise InputError("give either a trace file or a workload (-w, -n, -m), and not both")
    if source is None:
        chosen = choice.spec(capacity)
        return NamedTrace(
            chosen.trace(), readable(cell_label(chosen.workload, chosen.params)), ("run", "-w", chosen.spec)
        )
    trace = as_trace(source, trace_device, state_will_do=state_will_do)
    if isinstance(source, Trace):
        return NamedTrace(trace, trace.name, None)
    path = os.fspath(source)
    device = () if trace_device is None else ("--trace-device", str(trace_device))
    return NamedTrace(trace, trace.name, ("replay", f"./{path}" if path.startswith("-") else path, *device))
