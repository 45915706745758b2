"""Walks a pickle's opcodes without building anything."""

from libc.stdint cimport int8_t, uint8_t, uint64_t


def first_refused(const uint8_t[::1] data, const int8_t[::1] argument_bytes):
    cdef uint64_t at = 0, end = data.shape[0], start, value, width, index
    cdef int8_t rule
    while at < end:
        start, rule = at, argument_bytes[data[at]]
        if data[at] == c'.':
            return None
        if rule == 127:
            return start
        width = abs(rule)
        at += 1
        if width > end - at:
            break
        value = 0
        for index in range(width):
            value |= <uint64_t>data[at + index] << (8 * index)
        at += width
        # The unpickler trusts memo indices, frame sizes and lengths enough to allocate that much.
        if data[start] == c'r' and value > start:
            return start
        if (rule < 0 or data[start] == 0x95) and value > end - at:
            break
        if rule < 0:
            at += value
    return end
