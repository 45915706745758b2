"""PyTorch's caching allocator, through its public `caching_allocator_alloc` and `caching_allocator_delete`."""

import os
import sys
from importlib.util import find_spec

from ...devices.base import Device
from ...devices.scope import UpstreamScope
from ...errors import InputError, Unsupported
from ...specs import Option, Values, boolean, one_of, whole_number
from ...units import MIB, align_up
from ..base import Footprint, Resource
from ..demand import Demand
from ..heap_rules import HeapRules
from ..kind import Kind, Trait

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
    def __init__(self, options: Values, scope: UpstreamScope) -> None:
        os.environ[_VARIABLE] = allocator_settings(options)
        os.environ.pop("PYTORCH_ALLOC_CONF", None)
        super().__init__(scope.index)
        cuda = self._torch.cuda
        if not cuda.is_available():
            raise Unsupported("this PyTorch build cannot use CUDA")
        cuda.set_device(scope.index)
        cuda.init()
        cuda.empty_cache()
        cuda.reset_peak_memory_stats(scope.index)
        cuda.reset_accumulated_memory_stats(scope.index)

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


class Torch(Kind):
    name = "torch"
    summary = "PyTorch's caching allocator, if PyTorch is installed"
    library = "PyTorch"
    options = (
        Option("expandable_segments", boolean, "grow segments by mapping pages", show=lambda on: str(on).lower()),
        Option("max_split_size_mb", whole_number(21, 2**31), "never split a block above this many MiB"),
        Option("garbage_collection_threshold", _fraction, "reclaim cached blocks above this share of memory"),
        Option("roundup_power2_divisions", whole_number(1, 64), "size classes between powers of two"),
        Option("backend", _backend, "native or cudaMallocAsync"),
    )

    def needs_gpu(self, options: Values) -> str:
        return "PyTorch's allocator calls CUDA itself"

    def resolve(self, options: Values, device: Device, demand: Demand) -> Values:
        return _resolve(options, device, demand)

    def build(self, settings: Values, scope: UpstreamScope) -> Resource:
        return _CachingAllocator(settings, scope)

    def traits(self, settings: Values) -> list[Trait]:
        return ["on_demand"]

    def installation(self) -> str:
        if find_spec("torch") is None:
            raise Unsupported("PyTorch is optional, and not installed")
        return "installed"

    def heap_rules(self, options: Values) -> HeapRules:
        return HeapRules(
            "segment",
            lambda sizes: align_up(sizes, 512),
            rounding_known=True,
            growth_for=lambda size: (
                2 * MIB if size <= MIB else 20 * MIB if size < 10 * MIB else align_up(size, 2 * MIB)
            ),
            small_up_to=MIB,
            segments_per_stream=True,
            releases_segments=True,
        )
