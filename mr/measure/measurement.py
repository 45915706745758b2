"""Measuring one cell, in this process."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..devices.base import Device
from ..devices.kernels import driver_function
from ..errors import RunError
from ..resources.base import Demand, Unsupported
from ..resources.registry import parse_resource
from ..results.model import Memory, Method, Result
from ..results.phases import Phase
from ..results.profile import DeviceProfile
from ..results.timing import Timing
from ..trace.edits import freeing_on_own_streams
from ..trace.model import Trace
from ..units import counted, format_bytes
from . import verify
from .built import Built, DoesNotFit, built
from .cell import Cell
from .estimate import estimate_time
from .gpu_load import kernels_in_flight, profiler_range
from .latency import summarise_latency
from .passes import MOST_TIMED_PASSES, Failures, Repeat, TimedPasses, machine_speed, repeat_within_budget, timing_of
from .phases import Phases
from .placement import memory_figures, observe
from .replayer import Course, Replayer

BUILD_TRACE, BUILD_RESOURCE, WARM_UP, MEASURE, TEAR_DOWN = PHASES = (
    "build the trace",
    "build the resource",
    "warm up",
    "measure",
    "tear down",
)
_STAND_IN_CALL_NS = 2000
_STAND_IN_SHARE = 0.05
"""A call to the simulated device takes about 2 µs. Past this share of a pass, the time is the stand-in's."""


@dataclass(frozen=True)
class Job:
    cell: Cell
    device: Device
    method: Method
    device_profile: DeviceProfile | None = None


def cell_phases() -> Phases:
    """Every cell has the same tree, however early it ends, so that ranks' trees agree."""
    phases = Phases("cells")
    for name in PHASES:
        with phases.phase(name):
            if name == MEASURE:
                phases.count("timed passes", 0)
    return phases


def measure(
    job: Job, rendezvous: Callable[[], None] = lambda: None, repeat: Repeat = repeat_within_budget
) -> tuple[Result, Phase]:
    """`rendezvous` is called at most once, just before the timed passes."""
    measurement = _Measurement(job, rendezvous, repeat)
    return measurement.result(), measurement.phases.tree()


class _Measurement:
    def __init__(self, job: Job, rendezvous: Callable[[], None], repeat: Repeat) -> None:
        self._job, self._method, self._rendezvous, self._repeat = job, job.method, rendezvous, repeat
        self._spec = parse_resource(job.cell.resource)
        self._kind = self._spec.kind
        self._verifying = job.method.verify and self._kind.hands_out_memory
        self._fields: dict[str, Any] = {}
        self._notes: list[str] = []
        self._memory = Memory()
        self._first_blocks = np.zeros((0, 3), dtype=np.int64)
        self.phases = cell_phases()

    def result(self) -> Result:
        cell, device = self._job.cell, self._job.device
        with self.phases.phase(BUILD_TRACE):
            trace = cell.trace()
            self._fields |= {"operations": len(trace) * cell.threads, "trace_digest": trace.digest()}
        self._notes += trace.warnings
        self._memory = Memory(peak_live_bytes=trace.peak_live_bytes * cell.threads, exact=cell.threads == 1)
        outcome: dict[str, Any]
        try:
            device.activate()
            demand = Demand(trace.largest_bytes, trace.peak_live_bytes * cell.threads)
            self._fields["settings"] = self._spec.resolve(device, demand)
            with self._course(trace) as course:
                outcome = self._outcome(self._run(course))
        except Unsupported as reason:
            outcome = {"status": "unsupported", "reason": str(reason)}
        except DoesNotFit as refusal:
            asked = (
                f": a request for {format_bytes(refusal.refused_bytes)} was refused" if refusal.refused_bytes else ""
            )
            outcome = {"status": "out_of_memory", "reason": f"out of memory while building the resource{asked}"}
        except RunError as error:
            outcome = {"status": "error", "reason": str(error), "time": None, "latency": None, "estimate": None}
        return cell.result(**self._fields | outcome, memory=self._memory, notes=self._notes)

    @contextmanager
    def _course(self, trace: Trace) -> Iterator[Course]:
        cell, device = self._job.cell, self._job.device
        if device.simulated and (cell.touch or cell.busy):
            raise Unsupported("--touch and --busy need a GPU")
        if device.simulated and trace.streams > 1:
            self._notes.append("the trace's streams were folded into one")
        touch = cell.touch and self._kind.hands_out_memory
        if touch:  # a free on another stream could overtake the write
            trace = freeing_on_own_streams(trace)
        memset = driver_function("cuMemsetD2D8Async") if touch else 0
        with device.streams(int(trace.stream.max()) + 1) as streams:
            yield Course(trace, device, streams, self._method.driver, cell.threads, memset, cell.busy)

    @contextmanager
    def _built(self, course: Course, **watch: bool) -> Iterator[Built]:
        with ExitStack() as stack:
            with self.phases.phase(BUILD_RESOURCE):
                subject = stack.enter_context(built(self._kind, self._fields["settings"], course, **watch))
            yield subject
            with self.phases.phase(TEAR_DOWN):
                stack.close()

    def _run(self, course: Course) -> Failures:
        failures = Failures(course)
        profiling = self._method.profile
        timed = not (course.device.simulated and self._kind.direct)
        # A profile must show the resource alone, so it records only where that costs nothing a call.
        watch = {"watch_device": not profiling or self._kind.best_fit_pool, "watch_inner": not profiling}
        with self._built(course, **watch) as subject:
            cold_ns, cold_s = self._first_pass(subject, course, failures)
            rebuild = timed and subject.lease.slowed and not profiling
            if not timed:
                self._notes.append("no time: on the simulated device it would be the stand-in's, not cudaMalloc's")
                self._estimate(course, 0, self._first_timed_calls(course))
            elif not rebuild:
                self._time(subject, course, failures, cold_ns, cold_s)
            if self._verifying and not course.device.simulated:
                verify.check_contents(subject.resource, course)
        if self._verifying and subject.lease.ledger:
            verify.check_returned(subject.lease.ledger, self._first_blocks)
        elif self._verifying:
            self._notes.append("verify could not see whether memory went back to the device")
        if rebuild:
            with self._built(course) as subject:
                with self.phases.phase(WARM_UP):
                    started = time.perf_counter()
                    cold_ns = subject.replayer.whole_pass()
                    failures.note_pass(subject.replayer.failures)
                self._time(subject, course, failures, cold_ns, time.perf_counter() - started)
        self._fields["verified"] = self._verifying
        return failures

    def _first_pass(self, subject: Built, course: Course, failures: Failures) -> tuple[int, float]:
        """Gives the memory figures. Returns the timed part's nanoseconds, and the whole pass's seconds."""
        replayer, trace, profiling = subject.replayer, course.trace, self._method.profile
        with self.phases.phase(MEASURE if profiling else WARM_UP), replayer.connected(), ExitStack() as around:
            started = time.perf_counter()
            replayer.set_up()
            if profiling:
                self._rendezvous()
                around.enter_context(kernels_in_flight(course))
            with profiler_range(f"{self._spec.text} on {trace.name}") if profiling else nullcontext():
                elapsed = replayer.run()
            seconds = time.perf_counter() - started
            failures.note_pass(replayer.failures)
            placement = observe(subject, trace) if subject.lease.ledger else None
            if placement:
                self._first_blocks = placement.blocks
            self._memory = memory_figures(self._kind, subject, trace, placement)
            subject.lease.raise_fault()
            if self._verifying:
                verify.check_pointers(replayer, trace)
            replayer.clear()
        return elapsed, seconds

    def _time(self, subject: Built, course: Course, failures: Failures, cold_ns: int, cold_s: float) -> None:
        with self.phases.phase(MEASURE), closing(subject.resource.idle()) as idle:
            baseline = Replayer(idle, replace(course, driver=subject.replayer.driver), idle=True)
            baseline.whole_pass()
            if self._method.profile:
                timing = timing_of(course, baseline, [cold_ns], [])
                calls = [self._first_timed_calls(course)]
            else:
                wanted = min(int(self._method.budget_s / cold_s), MOST_TIMED_PASSES)
                passes = TimedPasses(subject, baseline, failures, wanted)
                self._rendezvous()
                with kernels_in_flight(course):
                    try:
                        self._repeat(passes, self._method.budget_s)
                    finally:
                        passes.disconnect()
                    timing = timing_of(course, baseline, passes.samples, passes.baseline_samples)
                    timing = timing.model_copy(update={"reference_ns": machine_speed(passes, timing)})
                    if self._method.latency:
                        latencies = subject.replayer.latency_pass(), baseline.latency_pass()
                        failures.note_pass(subject.replayer.failures)
                        self._fields["latency"] = summarise_latency(course.trace, *latencies)
                calls = passes.device_calls
            self.phases.count("timed passes", len(timing.samples_ns))
            if self._verifying:
                verify.check_pointers(subject.replayer, course.trace)
        self._keep_time(course, timing, calls, subject.build_ns, cold_ns)

    def _keep_time(
        self, course: Course, timing: Timing, calls: list[NDArray[np.int64]], build_ns: int, cold_ns: int
    ) -> None:
        typical = sorted(calls, key=len)[(len(calls) - 1) // 2]
        stand_in_ns = len(typical) * _STAND_IN_CALL_NS if course.device.simulated else 0
        if stand_in_ns and stand_in_ns > _STAND_IN_SHARE * timing.median_ns:
            self._notes.append("no time: a pass spends too much of it in the simulated device")
            self._fields["latency"] = None
            return
        cold = max(round(cold_ns - timing.baseline_ns), 0)
        self._fields["time"] = timing.model_copy(update={"build_ns": build_ns, "cold_ns": cold})
        self._estimate(course, max(timing.median_ns, 0), typical)

    def _first_timed_calls(self, course: Course) -> NDArray[np.int64]:
        """The sizes of the device calls in the timed part of pass 1."""
        return self._first_blocks[self._first_blocks[:, 0] >= course.trace.timed_from, 2]

    def _estimate(self, course: Course, host_ns: float, steady_calls: NDArray[np.int64]) -> None:
        profile = self._job.device_profile
        if profile and course.threads == 1 and len(self._first_blocks):
            first_calls = self._first_blocks[:, 2]
            self._fields["estimate"] = estimate_time(profile, self._kind, course, host_ns, steady_calls, first_calls)

    def _outcome(self, failures: Failures) -> dict[str, Any]:
        first = failures.first
        counts = {"failed_allocations": failures.in_first_failing_pass, "failed_in_all_passes": failures.total}
        self._memory = self._memory.model_copy(update=counts | {"first_failure": first})
        if first is None:
            return {"status": "ok"}
        in_pass = f" of pass {first.pass_number}" if first.pass_number > 1 else ""
        reason = (
            f"{counted(failures.in_first_failing_pass, 'allocation')} failed, "
            f"the first at event {first.event}{in_pass} ({format_bytes(first.size_bytes)})"
        )
        return {"status": "out_of_memory", "reason": reason, "estimate": None}
