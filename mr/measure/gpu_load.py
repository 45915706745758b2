"""What surrounds a pass on a GPU: kernels in flight for `--busy`, and the profiler's range for `--profile`."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from ..devices.kernels import driver_function, spin_kernel
from ..devices.libraries import runtime
from ..errors import RunError
from ._loop import feed_kernels
from .replayer import Course

KERNEL_NS = 200_000
"""Long beside a launch, so that the GPU is seldom idle, and short enough to wait for on every free."""


@contextmanager
def kernels_in_flight(course: Course) -> Iterator[None]:
    if not course.busy:
        yield
        return
    functions = driver_function("cuLaunchKernel"), driver_function("cuStreamSynchronize")
    streams = np.array(course.streams, dtype=np.uintp)[np.unique(course.trace.stream)]
    stop = np.zeros(1, dtype=np.uint8)
    with spin_kernel() as kernel, ThreadPoolExecutor(1, initializer=course.device.activate) as pool:
        feeder = pool.submit(feed_kernels, *functions, kernel, KERNEL_NS, streams, stop)
        try:
            yield
        finally:
            stop[0] = 1
        if status := feeder.result():
            raise RunError(f"keeping the GPU busy failed with CUDA error {status}")


@contextmanager
def profiler_range(label: str) -> Iterator[None]:
    """For `nsys profile --capture-range=cudaProfilerApi`. With no driver these calls do nothing."""
    import nvtx

    runtime().cudaProfilerStart()
    try:
        with nvtx.annotate(label, domain="mrbench"):
            yield
    finally:
        runtime().cudaProfilerStop()
