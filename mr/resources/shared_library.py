"""The user's own allocator, as a shared library with PyTorch's pluggable-allocator functions."""

import ctypes
from pathlib import Path

from ..devices.lease import Lease
from ..devices.libraries import says_out_of_memory
from ..errors import InputError
from ..specs import Option, Values
from .base import Kind, NativeCalls, Resource
from .null import NullResource
from .rmm_adapter import function_addresses

_Allocate = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)
_Deallocate = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_void_p)


class _Functions(Resource):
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
        return _Functions(NullResource().native_calls(), self._index)


def _validate(options: Values) -> None:
    for key in ("path", "alloc", "free"):
        if options[key] is None:
            raise InputError(f"{key} is missing: write lib:path=FILE.so,alloc=FUNCTION,free=FUNCTION")
    if not Path(options["path"]).expanduser().is_file():
        raise InputError(f"there is no file {options['path']}")


def _build(options: Values, lease: Lease) -> Resource:
    try:
        library = ctypes.CDLL(str(Path(options["path"]).expanduser().resolve()))
        return _Functions(function_addresses(library, options["alloc"], options["free"]), lease.index)
    except (OSError, AttributeError) as error:
        raise InputError(f"cannot load the allocator: {error}") from None


LIBRARY = Kind(
    "lib",
    "your shared library, with PyTorch's pluggable-allocator functions",
    _build,
    (
        Option("path", str, "the .so file"),
        Option("alloc", str, "void* f(size_t, int device, cudaStream_t); null means out of memory"),
        Option("free", str, "void f(void*, size_t, int device, cudaStream_t)"),
    ),
    validate=_validate,
    library="yours",
    in_all=False,
)
