"""An allocator that does nothing, with PyTorch's pluggable-allocator signature."""

from libc.stdint cimport uintptr_t


cdef void* allocate(size_t size, int device, void* stream) noexcept nogil:
    return <void*>256  # anything but null, which means out of memory


cdef void deallocate(void* pointer, size_t size, int device, void* stream) noexcept nogil:
    pass


ALLOCATE = <uintptr_t>allocate
DEALLOCATE = <uintptr_t>deallocate
