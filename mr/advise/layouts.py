"""The configurations worth trying for a trace, suggested by its own sizes."""

import math

import numpy as np

from ..resources.registry import ResourceSpec, parse_resource
from ..resources.rmm_pools import MAX_BINS, RMM_BLOCKS_A_CHUNK
from ..trace.model import ALLOCATE, Trace
from ..units import GIB, align_up

_CHUNK_BUDGETS = (0.05, 0.3, 1, 4, 32, math.inf)
"""What one chunk of every bin may take together, as a multiple of the peak."""
_FIXED_SIZE_WASTE = 4
"""fixed_size is tried only if whole blocks take at most this many times the peak."""


def suggested_layouts(trace: Trace, capacity: int) -> list[ResourceSpec]:
    """Without their pool's size, which `fit` finds."""
    binning = parse_resource("binning")
    sizes = align_up(trace.size[trace.born].astype(np.int64))
    values, counts = np.unique(sizes[sizes <= GIB], return_counts=True)
    exponents = np.ceil(np.log2(values)).astype(int)
    spare = 0.8 * (capacity - trace.peak_live_bytes)
    layouts = []
    for budget in (min(share * trace.peak_live_bytes, spare) / RMM_BLOCKS_A_CHUNK for share in _CHUNK_BUDGETS):
        # A request goes to the smallest bin that holds it, so bins must cover sizes from the bottom up.
        if len(covered := exponents[2.0 ** (exponents + 1) <= budget]):
            layouts.append(binning.changed(min_exp=int(covered[0]), max_exp=int(covered[-1])))
        recurring = values[counts > 1]
        exact = recurring[np.cumsum(recurring) <= budget]
        if 0 < len(exact) <= MAX_BINS:
            layouts.append(binning.changed(bins=exact.tolist()))
    block = align_up(trace.largest_bytes)
    most_live = int(np.cumsum(np.where(trace.operation == ALLOCATE, 1, -1)).max())
    if block * most_live <= _FIXED_SIZE_WASTE * trace.peak_live_bytes and block <= 64 * GIB:
        layouts.append(parse_resource("fixed_size").changed(block=block, blocks=min(most_live, 1 << 20)))
    return list({layout.text: layout for layout in layouts}.values())


def growing_pools(trace: Trace) -> list[ResourceSpec]:
    """Pools with no maximum, which trade device calls for not having to be sized."""
    return [parse_resource("pool").changed(initial=size) for size in (align_up(trace.peak_live_bytes), 0)]
