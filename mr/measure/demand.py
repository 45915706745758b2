"""A trace, as the resources see it."""

import numpy as np

from ..resources.demand import Demand
from ..trace.model import Trace
from ..trace.statistics import most_live_blocks


def demand_of(trace: Trace, threads: int = 1) -> Demand:
    return Demand(
        trace.largest_bytes,
        trace.peak_live_bytes * threads,
        trace.streams,
        threads,
        sizes=lambda: trace.size[trace.born].astype(np.int64),
        most_live_blocks=lambda: most_live_blocks(trace),
    )
