"""A small RMM program that runs out of memory with memory still free. It needs no GPU.

mrbench record -o job.csv -- python examples/job.py
"""

import rmm

MIB = 1 << 20

# Stands in for the GPU. A real program would use rmm.mr.CudaMemoryResource(), and nothing else would change.
device = rmm.mr.CallbackMemoryResource(lambda size, stream: 1 << 40, lambda pointer, size, stream: None)
pool = rmm.mr.PoolMemoryResource(device, initial_pool_size=1024 * MIB, maximum_pool_size=1024 * MIB)
rmm.mr.set_per_device_resource(0, pool)
memory = rmm.mr.get_per_device_resource(0)

summaries = []
for batch in range(12):
    # Each batch is a little larger than the last, and leaves a small summary behind it.
    size = (96 + 16 * batch) * MIB
    columns = memory.allocate(size)
    joined = memory.allocate(size // 2)
    summaries.append(memory.allocate(MIB * (batch + 1) * 4))
    memory.deallocate(columns, size)
    memory.deallocate(joined, size // 2)
table = memory.allocate(640 * MIB)
