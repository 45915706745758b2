"""PyTorch's caching allocator, through its public `caching_allocator_alloc` and `caching_allocator_delete`."""

import os
import sys
from importlib.util import find_spec

from ..devices.base import Device
from ..devices.lease import Lease
from ..errors import InputError
from ..specs import Option, Values, boolean, one_of, whole_number
from .base import Demand, Footprint, Kind, Resource, Unsupported, gpu_only

_VARIABLE = "PYTORCH_CUDA_ALLOC_CONF"
"""It wins over the newer PYTORCH_ALLOC_CONF, which some releases ignore."""


def _fraction(text: str) -> float:
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{text!r} is not a number between 0 and 1")


def _backend(text: str) -> str:
    return {"native": "native", "cudamallocasync": "cudaMallocAsync"}[one_of("native", "cudamallocasync")(text)]


def allocator_settings(options: Values) -> str:
    return ",".join(f"{key}:{value}" for key, value in options.items() if value is not None)


def _resolve(options: Values, device: Device, demand: Demand) -> Values:
    if find_spec("torch") is None:
        raise Unsupported("PyTorch is not installed")
    if "torch" in sys.modules and os.environ.get(_VARIABLE, "") != allocator_settings(options):
        raise Unsupported("PyTorch reads its settings once, and this process has already imported it with others")
    return options


class _Calls(Resource):
    def __init__(self, index: int) -> None:
        import torch

        self._torch, self._index = torch, index
        self._allocate = torch.cuda.caching_allocator_alloc
        self._delete = torch.cuda.caching_allocator_delete

    def allocate(self, size: int, stream: int) -> int:
        pointer: int = self._allocate(size, self._index, stream)
        return pointer

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        self._delete(pointer)


class _CachingAllocator(_Calls):
    def __init__(self, options: Values, lease: Lease) -> None:
        os.environ[_VARIABLE] = allocator_settings(options)
        os.environ.pop("PYTORCH_ALLOC_CONF", None)
        super().__init__(lease.index)
        cuda = self._torch.cuda
        if not cuda.is_available():
            raise Unsupported("this PyTorch build cannot use CUDA")
        cuda.set_device(lease.index)
        cuda.init()
        cuda.empty_cache()
        cuda.reset_peak_memory_stats(lease.index)
        cuda.reset_accumulated_memory_stats(lease.index)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, self._torch.cuda.OutOfMemoryError)

    def footprint(self) -> Footprint:
        counters = self._torch.cuda.memory_stats(self._index)
        # The cudaMallocAsync backend leaves its call counter at zero.
        return Footprint(counters["reserved_bytes.all.peak"], counters.get("num_device_alloc") or None)

    def idle(self) -> Resource:
        return _Calls(self._index)  # zero bytes and a null pointer return at once

    def close(self) -> None:
        self._torch.cuda.empty_cache()


TORCH = Kind(
    "torch",
    "PyTorch's caching allocator, if PyTorch is installed",
    _CachingAllocator,
    (
        Option("expandable_segments", boolean, "grow segments by mapping pages", show=lambda on: str(on).lower()),
        Option("max_split_size_mb", whole_number(21, 2**31), "never split a block above this many MiB"),
        Option("garbage_collection_threshold", _fraction, "reclaim cached blocks above this share of memory"),
        Option("roundup_power2_divisions", whole_number(1, 64), "size classes between powers of two"),
        Option("backend", _backend, "native or cudaMallocAsync"),
    ),
    needs_gpu=gpu_only("PyTorch's allocator calls CUDA itself"),
    resolve=_resolve,
    library="PyTorch",
)
