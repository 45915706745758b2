"""The random workload's draws: minstd_rand0 through libstdc++'s uniform_int_distribution.

Both are spelled out here, so that the trace does not depend on the C++ library that mrbench is built with.
"""

import numpy as np

from libc.math cimport cos, exp, log, M_PI, sqrt
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libcpp.vector cimport vector

cdef extern from *:
    """
    constexpr uint64_t MODULUS = 2147483647;
    constexpr uint64_t ENGINE_RANGE = MODULUS - 2;
    """
    const uint64_t MODULUS, ENGINE_RANGE

cdef enum Distribution:
    UNIFORM, NORMAL, LOG_UNIFORM, POWERS_OF_TWO

cdef struct Block:
    uint64_t size
    uint32_t number


cdef inline uint64_t draw(uint64_t* state) noexcept nogil:
    """On 0..ENGINE_RANGE."""
    state[0] = state[0] * 16807 % MODULUS
    return state[0] - 1


cdef inline uint64_t narrow(uint64_t* state, uint32_t most) noexcept nogil:
    cdef uint32_t scale = <uint32_t>ENGINE_RANGE // (most + 1), value = draw(state)
    while value >= scale * (most + 1):
        value = draw(state)
    return value // scale


cdef inline uint64_t uniform(uint64_t* state, uint64_t most) noexcept nogil:
    """On 0..most."""
    cdef uint64_t value
    if most < ENGINE_RANGE:
        return narrow(state, most)
    if most == ENGINE_RANGE:
        return draw(state)
    while True:
        value = (ENGINE_RANGE + 1) * narrow(state, most // (ENGINE_RANGE + 1))
        value += draw(state)
        if value <= most:
            return value


cdef inline double fraction(uint64_t* state) noexcept nogil:
    """Strictly between 0 and 1."""
    return (draw(state) + 0.5) / (ENGINE_RANGE + 1)


cdef uint64_t other_size(uint64_t* state, int distribution, uint64_t most) noexcept nogil:
    cdef double value = 0, radius
    cdef int top = 0
    if distribution == POWERS_OF_TWO:
        while most >> (top + 1):
            top += 1
        return <uint64_t>1 << uniform(state, top)
    while not 1 <= value < most + 1:
        if distribution == LOG_UNIFORM:
            value = exp(fraction(state) * log(most + 1.0))
        else:
            radius = sqrt(-2 * log(fraction(state)))
            value = most / 2.0 + most / 6.0 * radius * cos(2 * M_PI * fraction(state))
    return <uint64_t>value


def generate(uint32_t allocations, uint64_t max_size, uint64_t max_usage, uint32_t probability,
             uint64_t state, int distribution):
    cdef Py_ssize_t step, steps = 2 * <Py_ssize_t>allocations
    cdef uint8_t[::1] operation = np.empty(steps, dtype=np.uint8)
    cdef uint32_t[::1] number = np.empty(steps, dtype=np.uint32)
    cdef uint64_t[::1] sizes = np.empty(steps, dtype=np.uint64)
    cdef vector[Block] live
    cdef Block block
    cdef uint64_t live_bytes = 0
    cdef uint32_t made = 0, index
    with nogil:
        for step in range(steps):
            if distribution == UNIFORM:
                block.size = 1 + uniform(&state, max_size - 1)
            else:
                block.size = other_size(&state, distribution, max_size)
            if live.empty() or (narrow(&state, 99) < probability and made < allocations
                                and live_bytes + block.size < max_usage):
                block.number = made
                made += 1
                live.push_back(block)
                live_bytes += block.size
                operation[step] = 0
            else:
                index = <uint32_t>narrow(&state, allocations - 1) % <uint32_t>live.size()
                block = live[index]
                live[index] = live.back()
                live.pop_back()
                live_bytes -= block.size
                operation[step] = 1
            number[step], sizes[step] = block.number, block.size
    return np.asarray(operation), np.asarray(number), np.asarray(sizes)
