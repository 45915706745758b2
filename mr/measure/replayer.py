"""Passes of one trace through one resource, on one thread or several."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..devices.base import Device
from ..errors import RunError
from ..resources.base import Resource, Unsupported
from ..results.timing import Driver
from ..trace.model import ALLOCATE, Trace
from ._loop import Gate, Lane
from .interrupt import check_interrupt


@dataclass(frozen=True)
class Course:
    """Everything about a pass but the resource."""

    trace: Trace
    device: Device
    streams: Sequence[int]
    driver: str = "auto"
    threads: int = 1
    memset_2d: int = 0
    """The function with which to touch each allocation."""
    busy: bool = False


class Replayer:
    """A pass is `set_up`, then `run`, then `clear`, all inside `connected`. `whole_pass` does all that."""

    def __init__(self, resource: Resource, course: Course, *, idle: bool = False) -> None:
        self._resource, self._course = resource, course
        trace = self._trace = course.trace
        self._native = None if course.driver == "python" else resource.native_calls()
        if course.driver == "native" and self._native is None:
            raise Unsupported("it has no C functions for the native driver; use --driver python")
        self.driver: Driver = "native" if self._native else "python"
        sizes = np.full(len(trace), 0, dtype=np.uint64) if idle else trace.size
        columns = (trace.operation, trace.allocation, sizes, trace.stream, trace.allocations)
        self.lanes = [
            Lane(*columns, course.streams, course.device.index, idle, 0 if idle else course.memset_2d)
            for _ in range(course.threads)
        ]
        self._idle = idle
        self.failures: list[int] = []
        """The events that failed in the latest pass."""
        self.stop_at_failure = False

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Outside this, no lane holds the resource, so closing it really destroys it."""
        with self._resource.selected():
            for lane in self.lanes:
                if self._native:
                    lane.use_native(*self._native)
                else:
                    lane.use_python(*self._resource.python_calls(self._course.streams))
            try:
                yield
            finally:
                for lane in self.lanes:
                    lane.use_python(None, None, ())

    def rewind(self) -> None:
        self.failures = []
        for lane in self.lanes:
            lane.rewind()

    def set_up(self) -> None:
        self.rewind()
        if self._trace.timed_from:
            self.run(self._trace.timed_from)
        self._course.device.synchronize()

    def run(self, end: int | None = None) -> int:
        """Replays up to an event, or to the end. Returns the nanoseconds from first start to last finish."""
        end = len(self._trace) if end is None else end
        for lane in self.lanes:
            lane.started_ns = 0
        if len(self.lanes) == 1:
            self._drive(self.lanes[0], end, None)
        else:
            gate = Gate()
            gate.expect(len(self.lanes))
            with ThreadPoolExecutor(len(self.lanes), initializer=self._course.device.activate) as pool:
                list(pool.map(lambda lane: self._drive(lane, end, gate), self.lanes))
        elapsed = max(lane.ended_ns for lane in self.lanes) - min(lane.started_ns for lane in self.lanes)
        if not self._course.device.simulated and not self._course.busy:
            # Work that the calls left queued counts. When busy, the wait would be for mrbench's own kernels.
            started = time.monotonic_ns()
            self._course.device.synchronize()
            elapsed += time.monotonic_ns() - started
        return elapsed

    def clear(self) -> None:
        """Frees what is still live, in address order, which is quickest for a pool."""
        trace = self._trace
        for lane in [] if self._idle else self.lanes:
            live = self._leftovers if lane.position() == len(trace) else trace.live_before(lane.position())
            lane.rewind()
            for allocation in live[np.argsort(lane.pointers[live])].tolist():
                if pointer := int(lane.pointers[allocation]):
                    event = trace.born[allocation]
                    self._resource.deallocate(
                        pointer, int(trace.size[event]), self._course.streams[trace.stream[event]]
                    )

    def whole_pass(self) -> int:
        with self.connected():
            self.set_up()
            elapsed = self.run()
            self.clear()
        return elapsed

    def latency_pass(self) -> NDArray[np.int64]:
        """Each timed call's nanoseconds, a row a thread. A call that failed, or was skipped, has -1."""
        latencies = np.full((len(self.lanes), len(self._trace)), -1, dtype=np.int64)
        for lane, row in zip(self.lanes, latencies, strict=True):
            lane.time_calls(row)
        self.whole_pass()
        for lane, row in zip(self.lanes, latencies, strict=True):
            lane.time_calls(None)
            if self.failures:
                row[lane.pointers[self._trace.allocation] == 0] = -1
        return latencies[:, self._trace.timed_from :]

    @cached_property
    def _leftovers(self) -> NDArray[np.int64]:
        return self._trace.live_before(len(self._trace))

    def _drive(self, lane: Lane, end: int, gate: Gate | None) -> None:
        while True:
            try:
                failed = lane.advance(end, gate)
            except Exception as error:
                failed = True
                event = lane.position()
                if self._trace.operation[event] != ALLOCATE or not self._resource.is_out_of_memory(error):
                    raise RunError(f"event {event} raised {type(error).__name__}: {error}") from None
            gate = None
            if failed:
                self.failures.append(lane.position())
                lane.fail()
                if self.stop_at_failure:
                    return
                lane.skip()
            check_interrupt()
            if lane.position() >= end:
                return
