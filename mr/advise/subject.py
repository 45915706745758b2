"""The trace that advice is about, and single passes of it on the simulated device."""

import shlex
from dataclasses import dataclass

from ..devices.base import Device
from ..errors import InputError
from ..measure.built import built
from ..measure.placement import Placement, observe
from ..measure.replayer import Course
from ..resources.base import Demand, Unsupported
from ..resources.registry import ResourceSpec
from ..specs import Values
from ..trace.model import Trace
from ..trace.origin import FailedRequest
from ..units import MAX_BYTES

FOLDED = "the trace's streams were folded into one; on a GPU, each has a free list of its own"


@dataclass(frozen=True)
class Subject:
    trace: Trace
    label: str
    arguments: tuple[str, ...] | None
    """Those with which mrbench measures it, if it came from a file or a workload."""

    def command(self, *options: str) -> str | None:
        return shlex.join(["mrbench", *self.arguments, *options]) if self.arguments else None

    @property
    def failures(self) -> list[FailedRequest]:
        """Those that can be replayed. A size beyond any device is a bug in the program, not a lack of memory."""
        recorded = self.trace.origin.failures if self.trace.origin else ()
        return [failure for failure in recorded if 0 < failure.size <= MAX_BYTES // 4]


@dataclass(frozen=True)
class Outcome:
    settings: Values
    failures: list[int]
    placement: Placement
    peak_reserved_bytes: int
    pool_refused_bytes: int
    """What bins last asked of their pool in vain, or 0."""


def replay_once(spec: ResourceSpec, device: Device, trace: Trace, stop_at_failure: bool = True) -> Outcome:
    """Raises DoesNotFit if the resource cannot be built."""
    try:
        settings = spec.resolve(device, Demand(trace.largest_bytes, trace.peak_live_bytes))
        with (
            device.streams(int(trace.stream.max()) + 1) as streams,
            built(spec.kind, settings, Course(trace, device, streams), watch_inner=True) as subject,
        ):
            replayer, lease = subject.replayer, subject.lease
            if lease.ledger is None:
                raise Unsupported("it takes no memory from the device that mrbench gives it")
            replayer.stop_at_failure = stop_at_failure
            with replayer.connected():
                replayer.run()
            refused = lease.inner_ledger.last_refused_bytes if lease.inner_ledger else 0
            return Outcome(settings, replayer.failures, observe(subject, trace), lease.ledger.peak_bytes, refused)
    except Unsupported as reason:
        raise InputError(f"{spec.text} cannot be studied on the simulated device: {reason}") from None


def rmm_code(spec: ResourceSpec) -> str:
    assert spec.kind.code is not None
    lines = ["import rmm", "", "upstream = rmm.mr.CudaMemoryResource()", *spec.kind.code(spec.options)]
    return "\n".join([*lines, "rmm.mr.set_per_device_resource(0, mr)", ""])
