"""`record --device sim`: puts the simulated device where RMM expects a GPU, for a program that only allocates."""

from __future__ import annotations

import sys
from typing import Any

from ..devices.simulated.address_space import AddressSpace
from ..units import align_down
from .rmm_hook import with_new

_KEPT: list[Any] = []
"""RMM segfaults if a callback resource is collected together with a pool above it."""


def simulate_device(rmm: Any, capacity: int) -> None:
    mr, space = rmm.mr, AddressSpace(capacity)
    device = mr.CallbackMemoryResource(
        lambda size, stream: space.allocate(size) if size else 0,
        lambda pointer, size, stream: space.deallocate(pointer, size) if size else None,
    )
    _KEPT.append(device)
    register, pool_type = mr.set_per_device_resource, mr.PoolMemoryResource

    def new_pool(cls: type, upstream_mr: Any, initial_pool_size: Any = None, maximum_pool_size: Any = None) -> Any:
        initial = align_down(space.free_bytes // 2) if initial_pool_size is None else initial_pool_size
        return pool_type.__new__(cls, upstream_mr, initial, maximum_pool_size)

    def reinitialize(
        pool_allocator: bool = False,
        managed_memory: bool = False,
        initial_pool_size: Any = None,
        maximum_pool_size: Any = None,
        *ignored: Any,
        **also_ignored: Any,
    ) -> None:
        register(0, new_pool(pool_type, device, initial_pool_size, maximum_pool_size) if pool_allocator else device)

    # RMM's compiled module looks these two up by name. Nothing else that allocating does needs a driver's answer.
    home = sys.modules[pool_type.__module__]
    vars(home).update(getDevice=lambda: 0, setDevice=lambda index: None)
    mr.available_device_memory = lambda: (space.free_bytes, capacity)
    mr.PoolMemoryResource = with_new(pool_type, new_pool)
    for name in ("CudaMemoryResource", "CudaAsyncMemoryResource", "ManagedMemoryResource"):
        setattr(mr, name, with_new(getattr(mr, name), lambda cls, *args, **kwargs: device))
    rmm.reinitialize = reinitialize
    register(0, device)
