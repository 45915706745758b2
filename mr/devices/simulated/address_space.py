"""The simulated device's memory: addresses only, handed out in rising order up to a capacity."""

import threading

from ...errors import RunError
from ...units import TIB, align_up

_FIRST_ADDRESS = TIB
_LAST_ADDRESS = 2**63 - 1


class AddressSpace:
    """Like a GPU with virtual memory, it counts bytes and does not fragment."""

    def __init__(self, capacity: int) -> None:
        self._free = capacity
        self._next = _FIRST_ADDRESS
        self._blocks: dict[int, int] = {}
        self._lock = threading.Lock()

    def allocate(self, size: int, stream: object = None) -> int:
        size = align_up(size)
        with self._lock:
            if size > self._free:
                raise MemoryError(f"out_of_memory: the simulated device has {self._free} bytes free")
            if self._next + size > _LAST_ADDRESS:
                raise RunError("the simulated device has run out of addresses")
            address, self._next = self._next, self._next + size
            self._free -= size
            self._blocks[address] = size
        return address

    def deallocate(self, address: int, size: int, stream: object = None) -> None:
        with self._lock:
            if self._blocks.get(address) != align_up(size):
                raise RunError(f"{size} bytes at {address:#x} were given back to the device but never taken")
            self._free += self._blocks.pop(address)
