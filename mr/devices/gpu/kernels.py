"""Work for a GPU to do beside the allocator, as addresses that compiled code can call."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

from ..libraries import checked, driver


def driver_function(name: str) -> int:
    function = getattr(ctypes.CDLL("libcuda.so.1"), name)
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@contextmanager
def spin_kernel() -> Iterator[int]:
    """The handle of a kernel that takes one argument: how many nanoseconds to run."""
    cuda = driver()
    module = checked(cuda.cuModuleLoadData(files(__package__).joinpath("spin.ptx").read_bytes() + b"\0"))
    try:
        yield int(checked(cuda.cuModuleGetFunction(module, b"spin")))
    finally:
        cuda.cuModuleUnload(module)
