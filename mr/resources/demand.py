"""What a trace will ask of a resource, in terms that need no knowledge of traces."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Demand:
    largest_bytes: int
    peak_live_bytes: int
    streams: int = 1
    threads: int = 1
    sizes: Callable[[], NDArray[np.int64]] = lambda: np.zeros(0, dtype=np.int64)
    """Gives the size of each allocation."""
    most_live_blocks: Callable[[], int] = lambda: 0
