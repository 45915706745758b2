"""Any RMM resource behind mrbench's interface."""

import ctypes
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from ..devices.base import Device
from ..devices.lease import Lease, registered
from ..devices.libraries import rmm, says_out_of_memory
from .base import NativeCalls, PythonCalls, Resource

_SMALLEST_BIN_EXPONENT = 8


def function_addresses(library: ctypes.CDLL, allocate: str, deallocate: str) -> NativeCalls:
    return NativeCalls(*(ctypes.cast(library[name], ctypes.c_void_p).value or 0 for name in (allocate, deallocate)))


@cache
def _bridge() -> NativeCalls:
    """RMM ships these for PyTorch. They forward to the per-device resource."""
    path = Path(rmm().__file__).parent / "librmm" / "_torch_allocator.so"
    return function_addresses(ctypes.CDLL(str(path)), "allocate", "deallocate")


class _Handle:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


def rmm_stream(handle: int) -> Any:
    streams = rmm().pylibrmm.stream
    return streams.Stream(_Handle(handle)) if handle else streams.DEFAULT_STREAM


class RmmResource(Resource):
    def __init__(self, mr: Any, lease: Lease) -> None:
        self._mr, self._index = mr, lease.index

    def allocate(self, size: int, stream: int) -> int:
        return int(self._mr.allocate(size, rmm_stream(stream)))

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        self._mr.deallocate(pointer, size, rmm_stream(stream))

    def close(self) -> None:
        self._mr = None

    def is_out_of_memory(self, error: Exception) -> bool:
        return says_out_of_memory(str(error))

    def native_calls(self) -> NativeCalls:
        return _bridge()

    def python_calls(self, streams: Sequence[int]) -> PythonCalls:
        return PythonCalls(self._mr.allocate, self._mr.deallocate, [rmm_stream(s) for s in streams])

    def selected(self) -> AbstractContextManager[object]:
        return registered(self._mr, self._index)

    def idle(self) -> Resource:
        return _IdleBinning(self._index)


class _IdleBinning(RmmResource):
    """Of all RMM's resources, binning with a bin does least for a request of zero bytes."""

    def __init__(self, index: int) -> None:
        self._lease = Lease(Device(index=index))  # its bin is never used, so it takes no real memory
        exponent = _SMALLEST_BIN_EXPONENT
        super().__init__(rmm().mr.BinningMemoryResource(self._lease.upstream(), exponent, exponent), self._lease)

    def close(self) -> None:
        super().close()
        self._lease.close()
