"""When PyTorch held which memory, worked out backwards from the segments at the end of a snapshot."""

from bisect import bisect_left, insort
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from .origin import Segment

TAKES = ("segment_alloc", "segment_map")
GIVES_BACK = ("segment_free", "segment_unmap")
_ADDRESS = attrgetter("address")


class Change(NamedTuple):
    event: int
    action: str
    address: int
    size: int


def segment_history(final: list[Segment], changes: list[Change]) -> tuple[Segment, ...]:
    held = sorted(final, key=_ADDRESS)
    history = []
    for event, action, start, size in reversed(changes):
        if action in GIVES_BACK:
            insort(held, Segment(start, size, 0, event, action == "segment_unmap"), key=_ADDRESS)
            continue
        # Expandable segments are mapped piece by piece, so a change can cover part of one or several.
        end = start + size
        first = max(bisect_left(held, start, key=_ADDRESS) - 1, 0)
        last = bisect_left(held, end, key=_ADDRESS)
        remaining = []
        for segment in held[first:last]:
            stop = segment.address + segment.size
            low, high = max(segment.address, start), min(stop, end)
            if low >= high:
                remaining.append(segment)
                continue
            history.append(replace(segment, address=low, size=high - low, born=event))
            remaining += [
                replace(segment, address=a, size=b - a) for a, b in ((segment.address, low), (high, stop)) if a < b
            ]
        held[first:last] = remaining
    return tuple(sorted(history + held, key=_ADDRESS))
