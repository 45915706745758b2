"""Two allocators of your own, as Python factories. From the repository's root:

mrbench -r examples.size_classes:make -r examples.size_classes:limited_pool:limit=8GiB -n 1000 -m 4 --verify
"""

from collections import defaultdict
from typing import Any

import rmm


class SizeClasses:
    """Rounds each request up to a power of two, and keeps freed blocks for the next request of that class."""

    def __init__(self, device: Any) -> None:
        self._device = device.upstream()  # memory taken from here shows in mrbench's figures
        self._cached: defaultdict[int, list[int]] = defaultdict(list)

    def allocate(self, size: int, stream: int) -> int:
        rounded = _size_class(size)
        return self._cached[rounded].pop() if self._cached[rounded] else self._device.allocate(rounded)

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        self._cached[_size_class(size)].append(pointer)

    def close(self) -> None:
        for rounded, pointers in self._cached.items():
            for pointer in pointers:
                self._device.deallocate(pointer, rounded)


def _size_class(size: int) -> int:
    return max(1 << (size - 1).bit_length(), 256)


def make(device: Any) -> SizeClasses:
    return SizeClasses(device)


def limited_pool(device: Any, limit: str = "1GiB") -> Any:
    """Any RMM resource will do, and is driven natively. Options arrive as text."""
    pool = rmm.mr.PoolMemoryResource(device.upstream(), initial_pool_size=0, maximum_pool_size=limit)
    return rmm.mr.StatisticsResourceAdaptor(pool)
