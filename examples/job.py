"""A small RMM program that runs out of memory with memory still free. It only allocates, so it needs no GPU.

mrbench record -o job.csv --device sim --stacks -- python examples/job.py [BATCHES]
"""

import sys

import rmm

MIB = 1 << 20

rmm.reinitialize(pool_allocator=True, initial_pool_size=1024 * MIB, maximum_pool_size=1024 * MIB)


def summarise(batch):
    """Each batch is a little larger than the last, and leaves a small summary behind it."""
    size = (96 + 16 * batch) * MIB
    columns = rmm.DeviceBuffer(size=size)
    joined = rmm.DeviceBuffer(size=size // 2)
    summary = rmm.DeviceBuffer(size=4 * MIB * (batch + 1))
    del columns, joined
    return summary


summaries = [summarise(batch) for batch in range(int(sys.argv[1]) if sys.argv[1:] else 12)]
table = rmm.DeviceBuffer(size=640 * MIB)
