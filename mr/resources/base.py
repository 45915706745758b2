"""The one resource interface, and what a kind of resource declares."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..devices.base import Device
from ..devices.lease import Lease
from ..specs import Option, Values


class NativeCalls(NamedTuple):
    """Addresses of two C functions with PyTorch's pluggable-allocator signature."""

    allocate: int
    deallocate: int


class PythonCalls(NamedTuple):
    """`allocate(size, stream)`, `deallocate(pointer, size, stream)`, and the streams as they take them."""

    allocate: Callable[[int, Any], int]
    deallocate: Callable[[int, int, Any], object]
    streams: Sequence[Any]


class Footprint(NamedTuple):
    """From an allocator's own counters, for one whose device calls mrbench cannot see."""

    peak_reserved_bytes: int | None = None
    device_calls: int | None = None


class Resource:
    """An allocator. Subclass it, or give any object these two methods."""

    def allocate(self, size: int, stream: int) -> int:
        """The address of `size` bytes. `stream` is a CUDA handle. Raise MemoryError, or return 0, if full."""
        raise NotImplementedError

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Gives all memory back to the device."""

    def is_out_of_memory(self, error: Exception) -> bool:
        """Any other error ends the cell. A C++ exception arrives as a RuntimeError with its message."""
        return isinstance(error, MemoryError)

    def footprint(self) -> Footprint:
        return Footprint()

    def native_calls(self) -> NativeCalls | None:
        return None

    def python_calls(self, streams: Sequence[int]) -> PythonCalls:
        return PythonCalls(self.allocate, self.deallocate, streams)

    def selected(self) -> AbstractContextManager[object]:
        """Surrounds a pass, for calls that find their resource through global state."""
        return nullcontext()

    def idle(self) -> "Resource":
        """For the baseline: the same call path into nothing. It gets requests for zero bytes."""
        return _Idle()


class _Idle(Resource):
    def allocate(self, size: int, stream: int) -> int:
        return 0

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        pass


class Demand(NamedTuple):
    """What a trace will ask for."""

    largest_bytes: int
    peak_live_bytes: int


class Unsupported(Exception):
    """The resource cannot run this trace here. The message says why."""


@dataclass(frozen=True)
class Kind:
    name: str
    summary: str
    build: Callable[[Values, Lease], Resource]
    options: tuple[Option, ...] = ()
    validate: Callable[[Values], None] = lambda options: None
    """Raises InputError for options that cannot go together."""
    needs_gpu: Callable[[Values], str | None] = lambda options: None
    """Why the simulated device will not do."""
    resolve: Callable[[Values, Device, Demand], Values] = lambda options, device, demand: options
    """Settles the defaults that depend on the device, or raises Unsupported."""
    code: Callable[[Values], list[str]] | None = None
    """Python lines that build it as `mr`, from `upstream`."""
    library: str = "RMM"
    direct: bool = False
    """Every request goes to the device, so the simulated device cannot time it."""
    best_fit_pool: bool = False
    """It is, or sits on, RMM's pool, and has its `initial` and `max` options."""
    hands_out_memory: bool = True
    in_all: bool = True


def gpu_only(reason: str) -> Callable[[Values], str]:
    return lambda options: reason
