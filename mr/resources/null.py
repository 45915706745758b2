"""The resource that does nothing. Its raw time is the cost of mrbench's own loop."""

from ..units import ALIGNMENT
from . import _nothing
from .base import Kind, NativeCalls, Resource


class NullResource(Resource):
    def allocate(self, size: int, stream: int) -> int:
        return ALIGNMENT

    def deallocate(self, pointer: int, size: int, stream: int) -> None:
        pass

    def native_calls(self) -> NativeCalls:
        return NativeCalls(_nothing.ALLOCATE, _nothing.DEALLOCATE)

    def idle(self) -> Resource:
        return NullResource()


NULL = Kind(
    "null",
    "does nothing: shows what the replay loop itself costs",
    lambda options, lease: NullResource(),
    library="none",
    hands_out_memory=False,
)
