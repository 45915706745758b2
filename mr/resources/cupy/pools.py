"""CuPy's two memory pools."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

from ...devices.base import Device
from ...devices.ledger import Ledger
from ...devices.scope import UpstreamScope
from ...errors import Unsupported
from ...specs import Option, Values
from ...units import align_up, exact_size, parse_size
from ..base import Footprint, Resource
from ..cuda_pool import peak_reserved, reset_peak
from ..demand import Demand
from ..heap_rules import HeapRules
from ..kind import Kind, Trait

_ROUNDING = 512


class CupyResource(Resource):
    """CuPy frees a block when its last reference goes, and allocates on the current stream."""

    def __init__(self, malloc: Callable[[int], Any]) -> None:
        import cupy

        self._cuda, self._malloc = cupy.cuda, malloc
        self._blocks: dict[int, Any] = {}
        self._streams: dict[int, Any] = {}

    def allocate(self, size: int, stream: int) -> int:
        if stream:
            if stream not in self._streams:
                self._streams[stream] = self._cuda.ExternalStream(stream)
            with self._streams[stream]:
                block = self._malloc(size)
        else:
            block = self._malloc(size)
        pointer: int = block.ptr
        self._blocks[pointer] = block
        return pointer

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        self._blocks.pop(pointer, None)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, self._cuda.memory.OutOfMemoryError)

    def idle(self) -> Resource:
        nothing = self._cuda.MemoryPointer(self._cuda.UnownedMemory(0, 0, None, 0), 0)
        return CupyResource({0: nothing}.__getitem__)  # a compiled callable, as a pool's malloc is


class _Pool(CupyResource):
    def __init__(self, pool: Any, limit: int | None) -> None:
        super().__init__(pool.malloc)
        self._pool = pool
        pool.set_limit(size=limit or 0)  # zero also lifts CUPY_GPU_MEMORY_LIMIT

    def close(self) -> None:
        self._blocks.clear()
        self._pool.free_all_blocks()


class _AsyncPool(_Pool):
    def __init__(self, options: Values, scope: UpstreamScope) -> None:
        import cupy

        super().__init__(cupy.cuda.MemoryAsyncPool(), options["limit"])
        self._handle = cupy.cuda.runtime.deviceGetMemPool(scope.index)
        reset_peak(self._handle)

    def footprint(self) -> Footprint:
        return Footprint(peak_reserved(self._handle))


def _recording_allocator(ledger: Ledger) -> Callable[[int], Any]:
    """CuPy's own device memory, so that its errors and its retries stay as they are."""
    import cupy

    class Recorded(cupy.cuda.Memory):  # type: ignore[misc]
        def __del__(self) -> None:
            if self.ptr:
                ledger.released(self.ptr, self.size)

    def allocate(size: int) -> Any:
        try:
            memory = Recorded(size)
        except (cupy.cuda.runtime.CUDARuntimeError, MemoryError):
            ledger.refused(size)
            raise
        ledger.granted(memory.ptr, size)
        return cupy.cuda.MemoryPointer(memory, 0)

    return allocate


class _CupyKind(Kind):
    library = "CuPy"
    options = (Option("limit", parse_size, "the most that the pool may hold (no limit)", show=exact_size),)

    def needs_gpu(self, options: Values) -> str | None:
        return "CuPy's pools ask the driver for the current device"

    def resolve(self, options: Values, device: Device, demand: Demand) -> Values:
        if find_spec("cupy") is None:
            raise Unsupported("CuPy is not installed")
        return options

    def traits(self, settings: Values) -> list[Trait]:
        return ["on_demand"]

    def heap_rules(self, options: Values) -> HeapRules:
        return HeapRules(
            "block",
            partial(align_up, step=_ROUNDING),
            rounding_known=True,
            segments_per_stream=True,
            releases_segments=True,
        )

    def limit(self, options: Values) -> int | None:
        return options["limit"] or None


class CupyPool(_CupyKind):
    name = "cupy"
    summary = "CuPy's default MemoryPool"

    def build(self, settings: Values, scope: UpstreamScope) -> Resource:
        import cupy

        ledger = scope.device_ledger()
        return _Pool(cupy.cuda.MemoryPool(_recording_allocator(ledger) if ledger else None), settings["limit"])


class CupyAsyncPool(_CupyKind):
    name = "cupy_async"
    summary = "CuPy's MemoryAsyncPool, over the device's CUDA pool"

    def build(self, settings: Values, scope: UpstreamScope) -> Resource:
        return _AsyncPool(settings, scope)
