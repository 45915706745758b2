"""RMM's resources that call CUDA for every request: cuda, cuda_async, managed and pinned."""

import re
from pathlib import Path
from typing import Any

from ..devices.base import Device
from ..devices.lease import Lease
from ..devices.libraries import checked, driver, rmm, runtime
from ..specs import Option, Values
from ..units import ALIGNMENT, KIB, exact_size, format_bytes, parse_size
from .base import Demand, Footprint, Kind, Resource, Unsupported, gpu_only
from .cuda_pool import peak_reserved, reset_peak
from .rmm_adapter import RmmResource

UPSTREAM_CLASSES = {
    "cuda": "CudaMemoryResource",
    "cuda_async": "CudaAsyncMemoryResource",
    "managed": "ManagedMemoryResource",
    "pinned": "PinnedHostMemoryResource",
}
_NEVER_RELEASE = 2**64 - 1


def upstream_named(name: str, lease: Lease) -> Any:
    return lease.upstream(None if name == "cuda" else getattr(rmm().mr, UPSTREAM_CLASSES[name])())


def room_in(upstream: str, device: Device) -> int:
    """Free bytes where this upstream takes its memory."""
    if upstream != "pinned":
        return device.free_bytes()
    available = re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    return int(available[0]) * KIB


def refuse_oversubscription(upstream: str, device: Device, needed: int) -> None:
    if upstream in ("managed", "pinned") and needed > (room := room_in(upstream, device)):
        raise Unsupported(
            f"it needs {format_bytes(needed)} of {upstream} memory and {format_bytes(room)} is free; "
            "oversubscribing can hang the machine"
        )


def _direct(name: str, summary: str, **rest: Any) -> Kind:
    def resolve(options: Values, device: Device, demand: Demand) -> Values:
        refuse_oversubscription(name, device, demand.peak_live_bytes)
        return options

    def build(options: Values, lease: Lease) -> Resource:
        return RmmResource(upstream_named(name, lease), lease)

    return Kind(name, summary, build, resolve=resolve, direct=True, **rest)


class _AsyncResource(RmmResource):
    def __init__(self, options: Values, lease: Lease) -> None:
        threshold = _NEVER_RELEASE if options["release_threshold"] is None else options["release_threshold"]
        super().__init__(rmm().mr.CudaAsyncMemoryResource(options["initial"] or None, threshold), lease)
        # RMM keeps its CUDA pool private, but any allocation knows which pool it came from.
        cuda = driver()
        probe = self.allocate(ALIGNMENT, 0)
        attribute = cuda.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
        self._pool = int(checked(cuda.cuPointerGetAttribute(attribute, probe)))
        self.deallocate(probe, ALIGNMENT, 0)
        checked(runtime().cudaDeviceSynchronize())
        reset_peak(self._pool, keep_bytes=options["initial"])

    def footprint(self) -> Footprint:
        return Footprint(peak_reserved(self._pool))


CUDA = _direct("cuda", "cudaMalloc and cudaFree for every request", code=lambda options: ["mr = upstream"])
MANAGED = _direct(
    "managed", "cudaMallocManaged for every request", needs_gpu=gpu_only("it calls cudaMallocManaged"), in_all=False
)
PINNED = _direct("pinned", "page-locked host memory for every request", needs_gpu=gpu_only("it calls cudaHostAlloc"))
CUDA_ASYNC = Kind(
    "cuda_async",
    "cudaMallocAsync, from a CUDA memory pool of its own",
    _AsyncResource,
    (
        Option("initial", parse_size, "bytes to prime the pool with", 0, exact_size),
        Option("release_threshold", parse_size, "bytes kept at a synchronisation (all)", show=exact_size),
    ),
    needs_gpu=gpu_only("its pool is inside the CUDA driver"),
)
