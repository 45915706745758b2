"""An allocator that is a pair of C functions with PyTorch's pluggable-allocator signature."""

import ctypes

from ..devices.libraries import says_out_of_memory
from .base import NativeCalls, Resource
from .null import NullResource

_Allocate = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
_Deallocate = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)


class NativeResource(Resource):
    def __init__(self, calls: NativeCalls, index: int) -> None:
        self._calls, self._index = calls, index
        self._allocate, self._deallocate = _Allocate(calls.allocate), _Deallocate(calls.deallocate)

    def allocate(self, size: int, stream: int) -> int:
        pointer: int = self._allocate(size, self._index, stream)
        return pointer

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        self._deallocate(pointer, size, self._index, stream)

    def is_out_of_memory(self, error: Exception) -> bool:
        return says_out_of_memory(str(error)) or str(error) == "std::bad_alloc"

    def native_calls(self) -> NativeCalls:
        return self._calls

    def idle(self) -> Resource:
        return NativeResource(NullResource().native_calls(), self._index)
