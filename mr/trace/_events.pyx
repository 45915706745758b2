"""The passes over a trace's events that are too slow in Python."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

cdef enum:
    ALLOCATE = 0
    FREE = 1


def validate(const uint8_t[::1] operation, const uint32_t[::1] allocation, const uint64_t[::1] size,
             uint64_t max_size):
    cdef uint64_t[::1] live_size = np.zeros(operation.shape[0] + 1, dtype=np.uint64)
    cdef uint64_t made = 0, live = 0, peak = 0, largest = 0
    cdef Py_ssize_t event, peak_event = 0
    for event in range(operation.shape[0]):
        if size[event] == 0 or size[event] > max_size:
            raise ValueError(f"event {event} has a size of {size[event]}, outside 1 to {max_size}")
        if operation[event] == ALLOCATE:
            if allocation[event] != made:
                raise ValueError(f"event {event} makes allocation {allocation[event]}, where {made} is next")
            live_size[made] = size[event]
            made += 1
            live += size[event]
            largest = max(largest, size[event])
            if live > peak:
                peak, peak_event = live, event
                if peak >> 62:
                    raise ValueError(f"more than 2^62 bytes are live at event {event}")
        elif operation[event] == FREE:
            if allocation[event] >= made or live_size[allocation[event]] == 0:
                raise ValueError(f"event {event} frees allocation {allocation[event]}, which is not live")
            if live_size[allocation[event]] != size[event]:
                raise ValueError(f"event {event} frees allocation {allocation[event]} with the wrong size")
            live_size[allocation[event]] = 0
            live -= size[event]
        else:
            raise ValueError(f"event {event} is neither an allocation (0) nor a free (1)")
    return made, peak, peak_event, largest


cdef struct Slot:
    uint64_t address  # zero marks an empty slot
    int32_t row


cdef inline uint64_t home(uint64_t address, int bits) noexcept:
    return (address * 0x9E3779B97F4A7C15ULL) >> (64 - bits)


cdef inline uint64_t find(vector[Slot]& slots, int bits, uint64_t address) noexcept:
    # Open addressing: std::unordered_map would take longer than reading the file.
    cdef uint64_t at = home(address, bits)
    while slots[at].address != 0 and slots[at].address != address:
        at = (at + 1) & (slots.size() - 1)
    return at


cdef inline void remove(vector[Slot]& slots, int bits, uint64_t gap) noexcept:
    # Later slots of the same run move up, so that a search never stops short of them.
    cdef uint64_t mask = slots.size() - 1, at = (gap + 1) & mask
    while slots[at].address != 0:
        if (at - home(slots[at].address, bits)) & mask >= (at - gap) & mask:
            slots[gap] = slots[at]
            gap = at
        at = (at + 1) & mask
    slots[gap].address = 0


class Conflict(Exception):
    """Two rows that no allocator could have produced. The arguments are the row and the earlier row."""


def pair(const uint8_t[::1] operation, const uint64_t[::1] address, const uint64_t[::1] size):
    # It holds only the live blocks, which mostly fit the CPU's cache.
    cdef int32_t[::1] allocation = np.empty(operation.shape[0], dtype=np.int32)
    cdef vector[Slot] slots, smaller
    cdef Slot empty = Slot(0, 0), moved
    cdef int bits = 10
    cdef int32_t made = 0
    cdef uint64_t at, live = 0
    cdef Py_ssize_t row
    slots.assign(1 << bits, empty)
    for row in range(operation.shape[0]):
        at = find(slots, bits, address[row])
        if slots[at].address and (operation[row] == ALLOCATE or size[slots[at].row] != size[row]):
            raise Conflict(row, slots[at].row)
        if operation[row] == ALLOCATE:
            slots[at], allocation[row] = Slot(address[row], row), made
            made += 1
            live += 1
        elif slots[at].address:
            allocation[row] = allocation[slots[at].row]
            remove(slots, bits, at)
            live -= 1
        else:
            allocation[row] = -1
        if 2 * live > slots.size():
            smaller.swap(slots)
            bits += 1
            slots.assign(<size_t>1 << bits, empty)
            for moved in smaller:
                if moved.address:
                    slots[find(slots, bits, moved.address)] = moved
    return np.asarray(allocation)
