"""The simulated device, and one resource's use of it."""

from dataclasses import dataclass
from typing import Any, Literal

from ...units import GIB
from ..ledger import Ledger
from ..scope import UpstreamScope
from .address_space import AddressSpace

DEFAULT_CAPACITY = 80 * GIB


@dataclass(frozen=True)
class SimulatedDevice:
    capacity_bytes: int = DEFAULT_CAPACITY
    driver_version: str | None = None
    index: int = 0
    capacity_chosen: bool = False
    """The capacity is part of the question, and not just a default with room to spare."""
    kind: Literal["simulated"] = "simulated"
    name = "simulated device"
    has_driver = False
    stand_in_call_ns = 2000

    def activate(self) -> None:
        pass

    def synchronize(self) -> int:
        return 0

    def free_bytes(self) -> int:
        return self.capacity_bytes

    def scope(self, *, watch_device: bool = False, watch_inner: bool = False) -> UpstreamScope:
        return _SimulatedScope(self, watch_device, watch_inner)


class _SimulatedScope(UpstreamScope):
    def _make_upstream(self, memory: Any) -> Any:
        self.ledger = Ledger()
        return self.recorded(AddressSpace(self.capacity_bytes), self.ledger)

    def streams(self, count: int) -> list[int]:
        """All are folded into the default stream: with no driver, RMM's Python build cannot tell them apart."""
        return [0] * count
