"""A resource from its construction to its destruction."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ..devices.lease import Lease, quiet_rmm
from ..devices.libraries import says_out_of_memory
from ..errors import MrbenchError, RunError
from ..resources.base import Kind, Resource, Unsupported
from ..specs import Values
from .interrupt import deferred_interrupt
from .replayer import Course, Replayer


class DoesNotFit(Exception):
    """The device ran out of memory while the resource was being built."""

    def __init__(self, refused_bytes: int) -> None:
        self.refused_bytes = refused_bytes


@dataclass(frozen=True)
class Built:
    resource: Resource
    lease: Lease
    replayer: Replayer
    build_ns: int


@contextmanager
def built(
    kind: Kind, settings: Values, course: Course, *, watch_device: bool = False, watch_inner: bool = False
) -> Iterator[Built]:
    lease = Lease(course.device, watch_device=watch_device, watch_inner=watch_inner)
    with deferred_interrupt(), quiet_rmm():
        try:
            started = time.perf_counter_ns()
            resource = _build(kind, settings, lease)
            build_ns = time.perf_counter_ns() - started
            try:
                replayer = Replayer(resource, course)
                for ledger in filter(None, (lease.ledger, lease.inner_ledger)):
                    ledger.clock = replayer.lanes[0].position
                try:
                    yield Built(resource, lease, replayer, build_ns)
                finally:
                    if not kind.best_fit_pool:  # a pool gives everything back when it goes
                        with suppress(Exception):
                            replayer.clear()
            finally:
                resource.close()
        finally:
            lease.close()
            lease.raise_fault()


def _build(kind: Kind, settings: Values, lease: Lease) -> Resource:
    try:
        return kind.build(settings, lease)
    except (MrbenchError, Unsupported):
        raise
    except Exception as error:
        out_of_memory = isinstance(error, MemoryError) and says_out_of_memory(str(error))
        problem = f"building it raised {type(error).__name__}: {error}"
    # Raised out here, so that no traceback keeps a half-built pool alive.
    if out_of_memory:
        ledger = lease.inner_ledger or lease.ledger
        raise DoesNotFit(ledger.last_refused_bytes if ledger else 0)
    raise RunError(problem)
