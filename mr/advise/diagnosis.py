"""What the two kinds of explanation share: the request in question, and the words for a crowded heap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..results.advice import Blocker, Verdict
from ..trace.model import ALLOCATE, Trace
from ..trace.origin import FailedRequest
from ..units import counted, format_bytes
from .heap import Heap

MOST_BLOCKERS = 20
"""Beyond this, no few allocations are to blame."""


@dataclass(frozen=True)
class Request:
    event: int
    size: int
    place: str | None = None
    site: str | None = None
    recorded_failure: FailedRequest | None = None

    @classmethod
    def of_failure(cls, failure: FailedRequest) -> "Request":
        return cls(failure.event, failure.size, failure.place, failure.site, failure)

    @classmethod
    def of_event(cls, trace: Trace, event: int) -> "Request":
        origin, size = trace.origin, int(trace.size[event])
        return cls(event, size, origin.place_of(event), origin.site_of(event)) if origin else cls(event, size)

    @classmethod
    def chosen(cls, trace: Trace, event: int, failures: Sequence[FailedRequest]) -> "Request":
        """A request that failed just before the event is what the user means by its number."""
        for failure in failures:
            if failure.event == event:
                return cls.of_failure(failure)
        if not 0 <= event < len(trace):
            raise InputError(f"there is no event {event}: the trace has events 0 to {len(trace) - 1}")
        if trace.operation[event] != ALLOCATE:
            nearest = trace.born[np.abs(trace.born - event).argmin()]
            raise InputError(f"event {event} is a free; the nearest allocation is event {nearest}")
        return cls.of_event(trace, event)

    def fields(self) -> dict[str, Any]:
        return {"event": self.event, "request_bytes": self.size, "place": self.place, "site": self.site}


def scattered(heap: Heap, request: int, headroom: int, segment: str) -> tuple[Verdict, str]:
    """When enough is free in all, but not in one piece. `headroom` could still be taken from the device."""
    free, largest = heap.free_by_segment, format_bytes(heap.largest_free_bytes)
    if free.max(initial=0) >= request:
        return "fragmentation", (
            f"Fragmentation: {format_bytes(free.sum())} is free, but live blocks cut it into pieces, "
            f"and the largest is {largest}."
        )
    growth = f", and only {format_bytes(headroom)} more can be taken" if headroom else ""
    return "split_blocks", (
        f"Free space is split between {segment}s that never merge: {format_bytes(free.sum())} is free in "
        f"{counted(int(np.count_nonzero(free)), segment)}, the largest piece is {largest}{growth}."
    )


def blockers_of(trace: Trace, allocations: Sequence[int], event: int) -> list[Blocker]:
    origin = trace.origin
    times = origin.time_ns if origin else None
    blockers = []
    for allocation in allocations:
        born = int(trace.born[allocation])
        dated = times is not None and born >= trace.timed_from
        blockers.append(
            Blocker(
                allocation=allocation,
                size_bytes=int(trace.size[born]),
                event=born,
                age_events=event - born,
                age_ns=int(times[min(event, len(trace) - 1)] - times[born]) if dated and times is not None else None,
                place=origin.place_of(born) if origin else None,
                site=origin.site_of(born) if origin else None,
            )
        )
    return sorted(blockers, key=lambda blocker: -blocker.size_bytes)
