"""The forms in which callers name traces."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..advise.named_trace import NamedTrace
from ..checks import listed
from ..errors import InputError
from ..files import PathLike
from ..results.labels import cell_label
from ..trace.model import Trace
from ..workloads.registry import WorkloadSpec, sweep_specs

Size = int | str
TraceLike = Trace | PathLike


def as_trace(source: TraceLike, trace_device: int | None) -> Trace:
    from ..trace.formats import read_trace  # pyarrow is slow to import, and workloads do not need it

    return source if isinstance(source, Trace) else read_trace(source, trace_device)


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
    source: TraceLike | None, trace_device: int | None, choice: WorkloadChoice, capacity: int
) -> NamedTrace:
    if (source is not None) == choice.given:
        raise InputError("give either a trace file or a workload (-w, -n, -m), and not both")
    if source is None:
        chosen = choice.spec(capacity)
        return NamedTrace(chosen.trace(), cell_label(chosen.workload, chosen.params), ("run", "-w", chosen.spec))
    trace = as_trace(source, trace_device)
    if isinstance(source, Trace):
        return NamedTrace(trace, trace.name, None)
    path = os.fspath(source)
    device = () if trace_device is None else ("--trace-device", str(trace_device))
    return NamedTrace(trace, Path(path).name, ("replay", f"./{path}" if path.startswith("-") else path, *device))
