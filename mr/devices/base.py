"""What measuring needs from a device. As it stands, the class is the simulated device."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..units import GIB

DEFAULT_CAPACITY = 80 * GIB


@dataclass(frozen=True)
class Device:
    name: str = "simulated device"
    capacity_bytes: int = DEFAULT_CAPACITY
    driver_version: str | None = None
    """Of the machine's CUDA driver, if it has one."""
    index: int = 0

    @property
    def simulated(self) -> bool:
        return True

    def activate(self) -> None:
        """Makes it the calling thread's device."""

    def synchronize(self) -> None:
        """Waits for all work on the device."""

    def free_bytes(self) -> int:
        return self.capacity_bytes

    @contextmanager
    def streams(self, count: int) -> Iterator[list[int]]:
        """Handles for a trace's streams; the first is the default stream. Here all fold into that one."""
        yield [0] * count
