"""What one resource takes from a device, from its construction until it is closed."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import RunError
from .ledger import Ledger
from .recording_upstream import RecordingUpstream

if TYPE_CHECKING:
    from .base import Device
    from .simulated.device_calls import DeviceCalls


class UpstreamScope(ABC):
    """Users' factories get it as `device`: `upstream()` and the attributes of its first two lines are public."""

    def __init__(self, device: "Device", watch_device: bool, watch_inner: bool) -> None:
        self.name, self.index, self.capacity_bytes = device.name, device.index, device.capacity_bytes
        self.simulated = device.kind == "simulated"
        self.device = device
        self.ledger: Ledger | None = None
        """Of the memory taken from the device, once something records it."""
        self.inner_ledger: Ledger | None = None
        """Of what an outer resource takes from an inner one, as binning does from its pool."""
        self.slowed = False
        """Whether recording adds to the resource's time."""
        self._watch_device, self._watch_inner = watch_device, watch_inner
        self._upstream: Any = None
        self._recorders: list[RecordingUpstream] = []
        self._cleanup = ExitStack()

    def upstream(self, memory: Any = None) -> Any:
        """The device's own memory as an RMM resource: cudaMalloc, or the simulated device.

        On a GPU, `memory` may be another RMM resource that counts as the device's, such as managed memory.
        """
        if self._upstream is None:
            self._upstream = self._make_upstream(memory)
        return self._upstream

    @abstractmethod
    def _make_upstream(self, memory: Any) -> Any: ...

    @abstractmethod
    def streams(self, count: int) -> list[int]:
        """Handles for a trace's streams, the default stream first. Call it once the resource is built."""

    @abstractmethod
    def link_runtime(self, major: int, library: Path) -> None:
        """Loads the CUDA runtime through which a library, not yet loaded, will reach this device."""

    def stand_in(self) -> "DeviceCalls | None":
        """What to call in place of a statically linked runtime, or None if that reaches the device by itself."""
        return None

    def device_ledger(self) -> Ledger | None:
        """For a library that reports its own device calls. None when this build is to be timed."""
        if self._watch_device and self.ledger is None:
            self.ledger, self.slowed = Ledger(), True
        return self.ledger

    def watch_inner(self) -> Ledger | None:
        """The same for the calls between an outer resource and an inner one."""
        if self._watch_inner:
            self.inner_ledger, self.slowed = Ledger(), True
        return self.inner_ledger

    def recorded(self, below: Any, ledger: Ledger | None) -> Any:
        """An RMM resource that forwards to `below` and keeps the ledger. With no ledger it is `below` itself."""
        if ledger is None:
            return below
        self._recorders.append(RecordingUpstream(below, ledger))
        return self._recorders[-1].callback

    def raise_fault(self) -> None:
        for ledger in filter(None, (self.ledger, self.inner_ledger)):
            if ledger.fault:
                raise RunError(f"the layer beneath the resource failed: {ledger.fault}")

    def close(self) -> None:
        """Call it once the resource is gone. Recorders close from the top down, as each holds the one below."""
        self._upstream = None
        for recorder in reversed(self._recorders):
            recorder.close()
        self._cleanup.close()
