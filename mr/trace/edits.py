"""New traces made from old ones, to ask what would have happened."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .model import ALLOCATE, FREE, Trace, check_length, plain_trace
from .origin import FailedRequest


def _renumbered(like: Trace, operation: Any, label: NDArray[Any], size: Any, stream: Any) -> Trace:
    """A trace whose allocations are numbered in order, from columns that label them in any way."""
    made = label[operation == ALLOCATE]
    number = np.zeros(int(label.max()) + 1, dtype=np.uint32)
    number[made] = np.arange(len(made))
    return plain_trace(operation, number[label], size, stream, name=like.name)


def without_origin(trace: Trace) -> Trace:
    return replace(trace, origin=None) if trace.origin else trace


def freeing_on_own_streams(trace: Trace) -> Trace:
    """Each block is freed on the stream that allocated it."""
    return replace(trace, stream=trace.stream[trace.born][trace.allocation])


def with_leftovers_freed(trace: Trace) -> Trace:
    births = trace.born[trace.live_before(len(trace))]
    events = np.concatenate([np.arange(len(trace)), births])
    operation = np.concatenate([trace.operation, np.full(len(births), FREE)])
    return plain_trace(operation, trace.allocation[events], trace.size[events], trace.stream[events], name=trace.name)


def repeated(trace: Trace, passes: int) -> Trace:
    """The trace several times over, its leftovers kept live. Set-up that is never freed happens once."""
    if passes == 1:
        return trace
    check_length(len(trace) * passes, f"{trace.name}, {passes:,} times over,")
    permanent = (trace.born < trace.timed_from) & (trace.died == len(trace))
    again = np.flatnonzero(~permanent[trace.allocation])
    events = np.concatenate([np.arange(len(trace)), np.tile(again, passes - 1)])
    lap = np.concatenate([np.zeros(len(trace), dtype=np.int64), np.repeat(np.arange(1, passes), len(again))])
    label = trace.allocation[events] + lap * trace.allocations
    return _renumbered(trace, trace.operation[events], label, trace.size[events], trace.stream[events])


def with_requests(trace: Trace, requests: Sequence[FailedRequest]) -> Trace:
    """Each failed request is made at its place and freed at once."""
    at = np.repeat([request.event for request in requests], 2)
    return _renumbered(
        trace,
        np.insert(trace.operation, at, [ALLOCATE, FREE] * len(requests)),
        np.insert(trace.allocation, at, np.repeat(trace.allocations + np.arange(len(requests)), 2)),
        np.insert(trace.size, at, np.repeat([request.size for request in requests], 2)),
        np.insert(trace.stream, at, np.repeat([request.stream for request in requests], 2)),
    )


def ending_with_request(trace: Trace, event: int, size: int, freed: Sequence[int] = ()) -> Trace:
    """The events before `event`, then frees of some live allocations, then one request."""
    births = trace.born[list(freed)]
    return _renumbered(
        trace,
        np.concatenate([trace.operation[:event], [FREE] * len(freed) + [ALLOCATE]]),
        np.concatenate([trace.allocation[:event], [*freed, trace.allocations]]),
        np.concatenate([trace.size[:event], trace.size[births], np.array([size], dtype=np.uint64)]),
        None,
    )
