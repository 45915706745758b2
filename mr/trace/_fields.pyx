"""Numbers, times and words from Arrow's binary columns, in the spellings that logs and spreadsheets use.

Arrow's own casts know neither RMM's spellings nor which row they failed on.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

cdef enum:
    GOOD = 0
    EMPTY = 1
    BAD = 2

ctypedef const uint8_t* text
ctypedef uint8_t (*parser)(text, text, uint8_t, uint64_t*) noexcept nogil

cdef uint8_t HEX_VALUE[256]
for _code in range(256):
    HEX_VALUE[_code] = int(chr(_code), 16) if chr(_code) in "0123456789abcdefABCDEF" else 255


cdef inline bint is_digit(uint8_t char) noexcept nogil:
    return <uint8_t>(char - c'0') < 10


cdef inline bint spells(text at, text end, const char* word, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t index
    if end - at != length:
        return False
    if memcmp(at, word, length) == 0:
        return True
    for index in range(length):
        if at[index] | 0x20 != word[index]:
            return False
    return True


cdef inline Py_ssize_t group_mark(text at, text end, uint8_t mark) noexcept nogil:
    """The length of the thousands separator here, if there is one."""
    if at[0] == mark or at[0] == c' ' or at[0] == c"'" or at[0] == 0xA0:
        return 1
    if end - at > 2 and at[0] == 0xC2 and at[1] == 0xA0:
        return 2
    return 3 if end - at > 3 and at[0] == 0xE2 and at[1] == 0x80 and at[2] in (0xAF, 0x99) else 0


cdef inline bint all_zeros(text at, text end) noexcept nogil:
    while at < end and at[0] == c'0':
        at += 1
    return at == end


cdef uint8_t parse_number(text at, text end, uint8_t delimiter, uint64_t* out) noexcept nogil:
    cdef uint8_t mark = c'.' if delimiter == c';' else c','
    cdef bint grouped = False
    cdef uint64_t value = 0
    cdef uint8_t seen = 0
    cdef text start = at
    cdef Py_ssize_t skip
    if end - at > 2 and at[0] == c'0' and at[1] | 0x20 == c'x':
        if end - at > 18:
            return BAD
        at += 2
        while at < end:
            seen |= HEX_VALUE[at[0]]
            value = value << 4 | HEX_VALUE[at[0]]
            at += 1
        out[0] = value
        return BAD if seen > 15 else GOOD
    while at < end:
        if is_digit(at[0]):
            if value >= 1844674407370955161ULL and (value > 1844674407370955161ULL or at[0] > c'5'):
                return BAD
            value = value * 10 + (at[0] - c'0')
            at += 1
            continue
        if at == start:
            return GOOD if spells(at, end, b"(nil)", 5) else BAD
        skip = group_mark(at, end, mark)
        if at[0] == mark and not grouped and at - start <= 3 and end - at == 4 and all_zeros(at + 1, end):
            if delimiter != c',':
                return BAD  # 512.000 may be 512 or 512000
        if (skip and (grouped or at - start <= 3) and end - at >= skip + 3 and is_digit(at[skip])
                and is_digit(at[skip + 1]) and is_digit(at[skip + 2])
                and (end - at == skip + 3 or not is_digit(at[skip + 3]))):
            at += skip
            grouped = True
        elif at[0] in (c'.', c',') and end - at > 1 and all_zeros(at + 1, end) and (end - at != 4 or at - start > 3):
            break  # 4096.0, 4096,00 and 4096.000 are whole
        else:
            return BAD
    out[0] = value
    return GOOD


cdef uint8_t parse_time(text at, text end, uint8_t delimiter, uint64_t* out) noexcept nogil:
    cdef uint64_t seconds = 0, part = 0, fraction = 0
    cdef int colons = 0, digits = 0
    while at < end:
        if is_digit(at[0]) and part < 10:
            part = part * 10 + (at[0] - c'0')
        elif at[0] == c':' and colons < 2:
            seconds, part, colons = (seconds + part) * 60, 0, colons + 1
        else:
            break
        at += 1
    # With no fraction, a spreadsheet has rounded the time beyond use.
    if colons != 2 or not 4 <= end - at <= 10 or at[0] not in (c'.', c',', c':'):
        return BAD
    for digits in range(1, 10):
        if at + digits < end and not is_digit(at[digits]):
            return BAD
        fraction = fraction * 10 + (at[digits] - c'0' if at + digits < end else 0)
    out[0] = (seconds + part) * 1000000000ULL + fraction
    return GOOD


cdef uint8_t parse_action(text at, text end, uint8_t delimiter, uint64_t* out) noexcept nogil:
    if spells(at, end, b"free", 4):
        out[0] = 1
    elif spells(at, end, b"allocate failure", 16):
        out[0] = 2
    elif not spells(at, end, b"allocate", 8):
        return BAD
    return GOOD


cdef uint8_t parse_label(text at, text end, uint8_t delimiter, uint64_t* out) noexcept nogil:
    out[0] = spells(at, end, b"total", 5) or spells(at, end, b"sum", 3) or spells(at, end, b"grand total", 11)
    return GOOD


def parse_column(str kind, column, uint8_t delimiter):
    cdef parser parse = parse_time if kind == "time" else parse_action if kind == "action" else parse_number
    if kind == "label":
        parse = parse_label
    if not len(column):
        return np.zeros(0, dtype=np.uint64), np.zeros(0, dtype=np.uint8)
    cdef Py_ssize_t row, rows = len(column)
    _, offset_buffer, data_buffer = column.buffers()
    cdef const int32_t[::1] offsets = np.frombuffer(offset_buffer, dtype=np.int32)[column.offset:]
    cdef text data = <text><uint64_t>data_buffer.address
    cdef uint64_t[::1] values = np.zeros(rows, dtype=np.uint64)
    cdef uint8_t[::1] states = np.empty(rows, dtype=np.uint8)
    cdef text at, end
    with nogil:
        for row in range(rows):
            at, end = data + offsets[row], data + offsets[row + 1]
            while at < end and at[0] <= c' ':
                at += 1
            while at < end and end[-1] <= c' ':
                end -= 1
            states[row] = EMPTY if at == end else parse(at, end, delimiter, &values[row])
    return np.asarray(values), np.asarray(states)
