"""The forms in which callers name traces, and checks on their numbers."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from ..advise.subject import Subject
from ..errors import InputError
from ..files import PathLike
from ..results.labels import cell_label
from ..trace.model import Trace
from ..workloads.registry import Point, sweep_points

T = TypeVar("T")
Size = int | str
TraceLike = Trace | PathLike
MOST_SECONDS = 7 * 86_400


def listed(value: T | Iterable[T] | None) -> list[T]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def checked_count(name: str, value: int, most: int) -> int:
    if not isinstance(value, int) or not 1 <= value <= most:
        raise InputError(f"{name} should be a whole number from 1 to {most:,}, not {value!r}")
    return value


def checked_seconds(name: str, value: float) -> float:
    if not math.isfinite(value) or not 0 < value <= MOST_SECONDS:
        raise InputError(f"{name} should be above 0 and at most {MOST_SECONDS:,} seconds, not {value:g}")
    return value


def as_trace(source: TraceLike, trace_device: int | None) -> Trace:
    from ..trace.formats import read_trace  # pyarrow is slow to import, and workloads do not need it

    return source if isinstance(source, Trace) else read_trace(source, trace_device)


def one_point(
    workload: str, capacity: int, numallocs: int | None, maxsize: int | None, seed: int | None, max_usage: Size | None
) -> Point:
    """Where a sweep would be, this is its first count and its largest size: 1000 and 4096 for `random`."""
    axes = listed(numallocs), listed(maxsize)
    first, *others = sweep_points(workload, capacity, *axes, seed, max_usage, sweep=False)
    if others:
        raise InputError("this takes one trace, so -n and -m cannot be 0, which sweeps")
    return first


def as_subject(
    source: TraceLike | None,
    trace_device: int | None,
    workload: str | None,
    capacity: int,
    numallocs: int | None,
    maxsize: int | None,
    seed: int | None,
    max_usage: Size | None,
) -> Subject:
    wants_workload = any(each is not None for each in (workload, numallocs, maxsize, seed, max_usage))
    if (source is not None) == wants_workload:
        raise InputError("give either a trace file or a workload (-w, -n, -m), and not both")
    if source is None:
        point = one_point(workload or "random", capacity, numallocs, maxsize, seed, max_usage)
        return Subject(point.trace(), cell_label(point.workload, point.params), ("run", "-w", point.spec))
    trace = as_trace(source, trace_device)
    if isinstance(source, Trace):
        return Subject(trace, trace.name, None)
    path = os.fspath(source)
    device = () if trace_device is None else ("--trace-device", str(trace_device))
    return Subject(trace, Path(path).name, ("replay", f"./{path}" if path.startswith("-") else path, *device))
