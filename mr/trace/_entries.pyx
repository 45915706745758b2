"""A snapshot's entries as columns. In Python this loop takes longer than loading the pickle."""

import numpy as np

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.stdint cimport int8_t, int32_t, int64_t, uint16_t


cdef inline int64_t whole(value) except -1:
    if type(value) is not int or <int64_t>value < 0:
        raise ValueError("an address, size or time is not a whole number in range")
    return value


def entry_columns(list entries, dict codes, int8_t failure, int8_t first_free, stream_of, stack_of, int64_t[::1] at):
    cdef Py_ssize_t row, rows = len(entries)
    columns = [np.zeros(rows, dtype=each) for each in (np.int8, np.int64, np.int64, np.uint16, np.int64, np.int32)]
    cdef int8_t[::1] code = columns[0]
    cdef int64_t[::1] address = columns[1], size = columns[2], time = columns[4]
    cdef uint16_t[::1] stream = columns[3]
    cdef int32_t[::1] stack = columns[5]
    cdef dict entry, streams = {}, stacks = {}
    for row in range(rows):
        at[0] = row + 1
        entry = entries[row]
        code[row], stack[row] = codes.get(entry["action"], -1), -1
        if code[row] < 0:
            continue
        address[row] = 0 if code[row] == failure else whole(entry["addr"])
        size[row], time[row] = whole(entry["size"]), whole(entry.get("time_us", 0))
        if (number := streams.get(handle := entry.get("stream", 0))) is None:
            number = streams[handle] = stream_of(handle)
        stream[row] = number
        if code[row] < first_free and (frames := entry.get("frames")):
            if type(frames) is not list:
                stack[row] = stack_of(frames)
                continue
            # A pickle shares equal frames, so their addresses tell a stack that was seen before.
            key = PyBytes_FromStringAndSize(<char*>PySequence_Fast_ITEMS(frames), len(frames) * sizeof(void*))
            if (number := stacks.get(key)) is None:
                number = stacks[key] = stack_of(frames)
            stack[row] = number
    return columns
