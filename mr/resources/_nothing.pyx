"""An allocator that does nothing, with PyTorch's pluggable-allocator signature."""

from libc.stdint cimport uintptr_t


cdef void* allocate(size_t size, int device, void* stream) noexcept nogil:
    return <void*>256  # anything but null, which means out of memory


cdef void deallocate(void* pointer, size_t size, int device, void* stream) noexcept nogil:
    pass


ALLOCATE = <uintptr_t>allocate
DEALLOCATE = <uintptr_t>deallocate


# Answers that cost nothing, for a library that asks which device is current and how many there are.
cdef int zero(int unused) noexcept nogil:
    return 0


cdef int one(int unused) noexcept nogil:
    return 1


ZERO = <uintptr_t>zero
ONE = <uintptr_t>one
