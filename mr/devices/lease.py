"""One resource's use of a device. RMM's lifetime traps are closed here, and nowhere else.

1. RMM segfaults if the cycle collector frees a callback resource together with a pool above it, so a
   callback is pinned in a module-level list until nothing above it can call back.
2. RMM 26.6+ segfaults if replacing the per-device resource drops the last reference to a pool, so
   `registered` holds one until the replacement is done.
3. A pool turns whatever its upstream raises into out-of-memory, and a free callback must not raise, so
   unexpected errors are kept and raised afterwards.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..errors import MrbenchError, RunError
from .base import Device
from .ledger import Ledger
from .libraries import rmm, says_out_of_memory
from .simulated import AddressSpace

_PINNED: list["_Tap"] = []


class _Tap:
    """The two callbacks: they forward to `below` and keep the ledger."""

    def __init__(self, below: Any, ledger: Ledger) -> None:
        self.below, self.ledger = below, ledger
        self.fault: str | None = None
        self.closed = False
        self.callback = rmm().mr.CallbackMemoryResource(self.allocate, self.deallocate)

    @property
    def in_use(self) -> bool:
        """Whether something above could still call back. Two references are this object's and the call's."""
        return bool(self.ledger.held_bytes) and sys.getrefcount(self.callback) > 2

    def allocate(self, size: int, stream: Any) -> int:
        if not size:
            return 0
        try:
            address: int = self.below.allocate(size, stream)
            self.ledger.granted(address, size)
        except BaseException as error:
            if isinstance(error, MemoryError) and says_out_of_memory(str(error)):
                self.ledger.refused(size)
            else:
                self._note(error)
            raise
        return address

    def deallocate(self, address: int, size: int, stream: Any) -> None:
        try:
            if size:
                self.below.deallocate(address, size, stream)
                self.ledger.released(address, size)
        except BaseException as error:
            self._note(error)

    def _note(self, error: BaseException) -> None:
        if not self.closed:  # else this may be the interpreter's exit, with the module half gone
            self.fault = self.fault or (str(error) if isinstance(error, MrbenchError) else repr(error))


class Lease:
    """The device as a resource's factory sees it."""

    def __init__(self, device: Device, *, watch_device: bool = False, watch_inner: bool = False) -> None:
        self.name, self.index, self.simulated = device.name, device.index, device.simulated
        self.capacity_bytes = device.capacity_bytes
        self.ledger: Ledger | None = None
        """Of the memory taken from the device, once something records it."""
        self.inner_ledger: Ledger | None = None
        """Of what an outer resource takes from an inner one, as binning does from its pool."""
        self.slowed = False
        """Whether recording adds to the resource's time."""
        self._watch_device, self._watch_inner = watch_device, watch_inner
        self._upstream: Any = None
        self._taps: list[_Tap] = []

    def upstream(self, memory: Any = None) -> Any:
        """The device's own memory as an RMM resource: cudaMalloc, or the simulated device.

        On a GPU, `memory` may be another RMM resource that counts as the device's, such as managed memory.
        """
        if self._upstream is None:
            if self.simulated:
                self.ledger = Ledger()
                self._upstream = self._tap(AddressSpace(self.capacity_bytes), self.ledger)
            else:
                self._upstream = rmm().mr.CudaMemoryResource() if memory is None else memory
                if (ledger := self.device_ledger()) is not None:
                    self._upstream = self._tap(self._upstream, ledger)
        return self._upstream

    def device_ledger(self) -> Ledger | None:
        """For a library that calls the device itself. None when this build is to be timed."""
        if self._watch_device and self.ledger is None:
            self.ledger, self.slowed = Ledger(), True
        return self.ledger

    def watched(self, inner: Any) -> Any:
        """`inner`, recorded in the memory pass."""
        if not self._watch_inner:
            return inner
        self.inner_ledger, self.slowed = Ledger(), True
        return self._tap(inner, self.inner_ledger)

    def raise_fault(self) -> None:
        for tap in self._taps:
            if tap.fault:
                raise RunError(f"the layer beneath the resource failed: {tap.fault}")

    def close(self) -> None:
        """Call it once the resource is gone. Taps go from the top down, as each holds the one below."""
        self._upstream = None
        for tap in reversed(self._taps):
            if tap.in_use:
                gc.collect()
            tap.closed = True
            tap.ledger.take_entries()
            _unpin_idle()

    def _tap(self, below: Any, ledger: Ledger) -> Any:
        tap = _Tap(below, ledger)
        self._taps.append(tap)
        _PINNED.append(tap)
        return tap.callback


def _unpin_idle() -> None:
    for tap in reversed(_PINNED[:]):
        if tap.closed and not tap.in_use:
            tap.below = tap.callback = None
            _PINNED.remove(tap)


@contextmanager
def registered(resource: Any, index: int) -> Iterator[None]:
    """Makes an RMM resource the device's own for a while, then puts the caller's back."""
    registry = rmm().mr
    previous = registry.get_per_device_resource(index)
    registry.set_per_device_resource(index, resource)
    try:
        yield
    finally:
        registry.set_per_device_resource(index, previous)


@contextmanager
def quiet_rmm() -> Iterator[None]:
    """A pool writes a line to stderr for every failed allocation; mrbench counts them instead."""
    library = rmm()
    level = library.get_logging_level()
    library.set_logging_level(library.level_enum.critical)
    try:
        yield
    finally:
        library.set_logging_level(level)
