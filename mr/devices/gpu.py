"""A CUDA device."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .base import Device
from .libraries import checked, runtime


class Gpu(Device):
    @property
    def simulated(self) -> bool:
        return False

    def activate(self) -> None:
        checked(runtime().cudaSetDevice(self.index))
        checked(runtime().cudaFree(0))  # makes the context now, outside any timing

    def synchronize(self) -> None:
        checked(runtime().cudaDeviceSynchronize())

    def free_bytes(self) -> int:
        free, _ = checked(runtime().cudaMemGetInfo())
        return int(free)

    @contextmanager
    def streams(self, count: int) -> Iterator[list[int]]:
        cuda = runtime()
        with ExitStack() as stack:
            handles = [0]
            for _ in range(count - 1):
                stream = checked(cuda.cudaStreamCreateWithFlags(cuda.cudaStreamNonBlocking))
                stack.callback(cuda.cudaStreamDestroy, stream)
                handles.append(int(stream))
            yield handles
