"""What a recorded trace keeps of the program and the allocator that made it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class FailedRequest:
    """A request that failed in the recording. It is a marker: not replayed, and in no peak."""

    event: int
    """It came just before this event."""
    size: int
    place: str
    outcome: Literal["retried", "log_ends", "went_on"]
    stream: int = 0
    site: str | None = None
    device_free: int | None = None


@dataclass(frozen=True)
class Segment:
    """Memory held from the device, from before event `born` until before event `died`."""

    address: int
    size: int
    born: int
    died: int
    expandable: bool = False


@dataclass(frozen=True, eq=False)
class Origin:
    format: str
    line: NDArray[np.uint32]
    """For each event, its line or entry in the file, from 1. Zero for a block older than the recording."""
    line_word: str = "line"
    allocator: Literal["RMM", "PyTorch"] | None = None
    address: NDArray[np.uint64] | None = None
    time_ns: NDArray[np.int64] | None = None
    """For each event, the time since the first."""
    site: NDArray[np.int32] | None = None
    """For each event, an index into `sites`, or -1."""
    sites: tuple[str, ...] = ()
    failures: tuple[FailedRequest, ...] = ()
    segments: tuple[Segment, ...] = ()
    device: int | None = None

    def place_of(self, event: int) -> str:
        line = int(self.line[event])
        return f"{self.line_word} {line}" if line else "before the recording"

    def site_of(self, event: int) -> str | None:
        return None if self.site is None or self.site[event] < 0 else self.sites[self.site[event]]

    @property
    def duration_ns(self) -> int | None:
        return None if self.time_ns is None else int(self.time_ns[-1]) or None
