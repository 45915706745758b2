"""`--verify`: whether an allocator keeps the rules that every allocator must."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..devices.ledger import BEFORE_THE_TRACE, Ledger
from ..errors import RunError, Unsupported
from ..resources.base import Resource
from ..trace.model import Trace
from ..units import ALIGNMENT, counted, format_bytes
from . import _placement
from .placement import Log, handed_out
from .replayer import Replayer, ReplayPlan

_PIECES, _PIECE_BYTES = 8, 4096


def check_pointers(replayer: Replayer, trace: Trace) -> None:
    """Of the latest pass. Threads share no order of events, so each is checked alone."""
    for thread in replayer.threads:
        log = handed_out(trace, thread.pointers, len(trace), step=1)
        misaligned = np.flatnonzero(log[:, 1] % ALIGNMENT)
        if len(misaligned):
            event, address, _ = log[misaligned[0]].tolist()
            raise RunError(f"verify: event {event} returned {address:#x}, which is not aligned to {ALIGNMENT} bytes")
        if rows := _placement.first_overlap(log):
            new, old = (f"event {e} ({size} bytes at {a:#x})" for e, a, size in log[list(rows)].tolist())
            raise RunError(f"verify: {new} overlaps the live block from {old}")


def check_returned(ledger: Ledger, first_pass: Log) -> None:
    if ledger.held_bytes:
        taken = {address: event for event, address, size in first_pass.tolist() if size > 0}
        kept = [taken[address] for address in ledger.held_addresses() if address in taken]
        events = ", ".join("construction" if e == BEFORE_THE_TRACE else f"event {e}" for e in sorted(set(kept))[:5])
        raise RunError(
            f"verify: {format_bytes(ledger.held_bytes)} in {counted(len(ledger.held_addresses()), 'block')} "
            f"did not go back to the device on close" + (f" (taken at {events})" if events else "")
        )


def check_from_upstream(blocks: Log, requests: Log) -> None:
    """For an allocator that was given the device's memory, and took some of it or none."""
    if (row := _placement.first_outside(blocks, requests)) is not None:
        event, address, size = requests[row].tolist()
        raise RunError(
            f"verify: event {event} returned {size} bytes at {address:#x}, which it did not get from its upstream"
        )


def _sampled(size: int) -> list[tuple[int, int]]:
    """Both edges, where a neighbour overruns, and pieces spread between them."""
    if size <= _PIECES * _PIECE_BYTES:
        return [(0, size)]
    return [((size - _PIECE_BYTES) * piece // (_PIECES - 1), _PIECE_BYTES) for piece in range(_PIECES)]


class _Patterned(Resource):
    """Fills each block with a byte of its own, and checks that it is still there at the free."""

    def __init__(self, inner: Resource, plan: ReplayPlan) -> None:
        try:
            import cupy
        except ImportError:
            raise Unsupported("on a GPU, --verify needs CuPy to write its patterns") from None
        self._cuda, self._inner, self._device = cupy.cuda, inner, plan.device
        self._made = 0
        self._fills: dict[int, tuple[int, int]] = {}
        self._born = plan.trace.born

    def allocate(self, size: int, stream: int) -> int:
        number, self._made = self._made, self._made + 1
        if pointer := self._inner.allocate(size, stream):
            self._device.synchronize()
            self._fills[pointer] = (number % 255 + 1, int(self._born[number]))
            self._view(pointer, size).memset(self._fills[pointer][0], size)
        return pointer

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        fill, event = self._fills.pop(pointer)
        for offset, length in _sampled(size):  # compared on the host: there is no kernel to compile
            piece = np.empty(length, dtype=np.uint8)
            self._view(pointer + offset, length).copy_to_host(piece.ctypes.data, length)
            if (piece != fill).any():
                raise RunError(f"verify: the block from event {event} was overwritten while it was live")
        self._inner.deallocate(pointer, size, stream)

    def is_out_of_memory(self, error: Exception) -> bool:
        return self._inner.is_out_of_memory(error)

    def _view(self, pointer: int, size: int) -> Any:
        return self._cuda.MemoryPointer(self._cuda.UnownedMemory(pointer, size, None, self._device.index), 0)


def check_contents(resource: Resource, plan: ReplayPlan, streams: Sequence[int]) -> None:
    """One more pass, on a GPU."""
    alone = ReplayPlan(plan.trace, plan.device)
    Replayer(_Patterned(resource, alone), alone, streams).whole_pass()
