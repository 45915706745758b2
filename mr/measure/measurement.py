"""Measuring one cell, in this process."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..devices.base import Device
from ..devices.gpu.kernels import driver_function
from ..errors import NeedsWorker, RunError, Unsupported
from ..measure_options import MeasureOptions
from ..resources.kind import ResourceSpec
from ..resources.registry import parse_resource
from ..results.fidelity import Fidelity
from ..results.model import Estimate, Latency, Memory, Result, Status
from ..results.phases import Phase
from ..results.profile import DeviceProfile
from ..results.timing import Timing
from ..specs import Values
from ..trace.edits import freeing_on_own_streams
from ..trace.model import Trace
from ..trace.statistics import end_live_bytes
from ..units import counted, format_bytes
from . import verify
from ._loop import CompactHeap
from .built_resource import BuiltResource, DoesNotFit, build_resource
from .cell import Cell
from .demand import demand_of
from .estimate import estimate_time
from .fidelity import fidelity_of
from .gpu_load import kernels_in_flight, profiler_range
from .latency import summarise_latency
from .passes import Failures, Repeat, TimedPasses, WarmResource, repeat_within_budget
from .phases import Phases
from .placement import memory_figures, observe
from .recorded_threads import RecordedThreadsReplayer
from .replayer import ReplayPlan
from .turns import take_turns
from .worker import Ask
from .workers import Interpreter, Workers

BUILD_TRACE, BUILD_RESOURCE, WARM_UP, MEASURE, TEAR_DOWN = PHASES = (
    "build the trace",
    "build the resource",
    "warm up",
    "measure",
    "tear down",
)
_STAND_IN_SHARE = 0.05
"""If calls to the simulated device take more of a pass than this, the time would be the stand-in's."""


@dataclass(frozen=True)
class Job:
    cell: Cell
    device: Device
    options: MeasureOptions
    device_profile: DeviceProfile | None = None
    interpreter: Interpreter | None = None
    """Of the other environment, for a job of --compare-to."""
    spec: ResourceSpec = field(init=False)
    """Looked up in the caller's process, so that a worker needs no registry of its own."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "spec", parse_resource(self.cell.resource))

    @property
    def key(self) -> tuple[object, ...]:
        return self.interpreter is not None, self.cell.key

    @property
    def can_be_timed(self) -> bool:
        kind = self.spec.kind
        return self.device.has_driver or not (kind.direct or kind.needs_gpu(self.spec.options))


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


def cell_workers(timeout_s: float) -> Workers:
    return Workers((".measurement",), timeout_s)


def measure_in_worker(
    workers: Workers, job: Job, rendezvous: Callable[[], None] = lambda: None
) -> tuple[Result, Phase]:
    """A worker that dies gives an `error` result."""
    try:
        return workers.importing(job.spec.kind.imports, job.interpreter).call(
            _measure_here, job, answer=lambda _: rendezvous()
        )
    except RunError as error:
        return job.cell.result("error", reason=str(error)), cell_phases().tree()


def measure_here_if_possible(
    job: Job, rendezvous: Callable[[], None] = lambda: None, repeat: Repeat = repeat_within_budget
) -> tuple[Result, Phase]:
    """In this process, unless the resource needs the simulated runtime. A worker does not use `repeat`."""
    try:
        return measure(job, rendezvous, repeat)
    except NeedsWorker:
        with closing(cell_workers(job.options.timeout)) as workers:
            return measure_in_worker(workers, job, rendezvous)


def _measure_here(ask: Ask, job: Job) -> tuple[Result, Phase]:
    return measure(_in_this_worker(job), lambda: ask(None))


def _in_this_worker(job: Job) -> Job:
    if job.spec.kind.opens_every_gpu:
        object.__setattr__(job, "device", job.device.alone())  # a copy would look the resource up again
    return job


def measure_paired(ask: Ask, job: Job) -> tuple[Result, Phase]:
    """In a worker. The parent hands out the timed passes, slice by slice."""

    def ask_uncounted(message: object) -> Any:
        with measurement.phases.paused():
            return ask(message)

    def repeat(passes: TimedPasses, budget_s: float) -> None:
        take_turns(ask_uncounted, measurement.reserved_bytes, passes, budget_s)

    may_have_to_leave = job.cell.busy or not job.device.holds_together([None, None])
    measurement = _Measurement(_in_this_worker(job), lambda: None, repeat, in_visits=may_have_to_leave)
    return measurement.result(), measurement.phases.tree()


class _Measurement:
    def __init__(self, job: Job, rendezvous: Callable[[], None], repeat: Repeat, in_visits: bool = False) -> None:
        self._in_visits = in_visits
        self._job, self._options, self._rendezvous, self._repeat = job, job.options, rendezvous, repeat
        self._spec, self._kind = job.spec, job.spec.kind
        self._verifying = job.options.verify and self._kind.hands_out_memory
        self._settings: Values = {}
        self._notes: list[str] = []
        self._memory = Memory()
        self._timing: Timing | None = None
        self._latency: Latency | None = None
        self._fidelity: Fidelity | None = None
        self._estimated: Estimate | None = None
        self._first_blocks = np.zeros((0, 3), dtype=np.int64)
        self.phases = cell_phases()

    @property
    def reserved_bytes(self) -> int | None:
        return self._memory.peak_reserved_bytes

    def result(self) -> Result:
        cell, device = self._job.cell, self._job.device
        with self.phases.phase(BUILD_TRACE):
            trace = cell.trace()
            digest, demand = trace.digest(), demand_of(trace, cell.threads)
        self._notes += trace.warnings
        self._memory = Memory(peak_live_bytes=demand.peak_live_bytes, exact=cell.threads == 1)
        self._size_rule = self._kind.size_rule(self._spec.options, demand)
        status: Status
        reason, traits, verified = None, [], False
        try:
            device.activate()
            self._settings = self._spec.resolve(device, demand)
            traits = self._kind.traits(self._settings)
            reason = self._count(self._run(self._plan(trace)))
            status, verified = "out_of_memory" if reason else "ok", self._verifying
        except Unsupported as error:
            status, reason = "unsupported", str(error)
        except DoesNotFit as refusal:
            asked = f": a request for {format_bytes(refusal.refused_bytes)} was refused" * bool(refusal.refused_bytes)
            status, reason = "out_of_memory", f"out of memory while building the resource{asked}"
        except RunError as error:
            status, reason, self._timing, self._latency = "error", str(error), None, None
        return cell.result(
            status,
            reason=reason,
            operations=len(trace) * cell.threads,
            trace_digest=digest,
            settings=self._settings,
            traits=traits,
            time=self._timing,
            memory=self._memory.model_copy(update={"end_live_bytes": end_live_bytes(trace) * cell.threads}),
            latency=self._latency,
            estimate=self._estimated if status == "ok" else None,
            fidelity=self._fidelity,
            verified=verified,
            notes=list(dict.fromkeys(self._notes)),
        )

    def _plan(self, trace: Trace) -> ReplayPlan:
        cell, device = self._job.cell, self._job.device
        if (cell.touch or cell.busy) and not device.has_driver:
            raise Unsupported("--touch and --busy need a GPU")
        touch = cell.touch and self._kind.hands_out_memory
        if touch:  # a free on another stream could overtake the write
            trace = freeing_on_own_streams(trace)
        memset = driver_function("cuMemsetD2D8Async") if touch else 0
        return ReplayPlan(trace, device, self._options.driver, cell.threads, memset, cell.busy)

    @contextmanager
    def _built(self, plan: ReplayPlan, phases: Phases, **watch: bool) -> Iterator[BuiltResource]:
        with CompactHeap(), ExitStack() as stack:
            with phases.phase(BUILD_RESOURCE):
                built = stack.enter_context(build_resource(self._kind, self._settings, plan, **watch))
            if plan.trace.streams > 1 and not any(built.replayer.streams):
                self._notes.append("the trace's streams were folded into one")
            yield built
            with phases.phase(TEAR_DOWN):
                stack.close()

    def _run(self, plan: ReplayPlan) -> Failures:
        failures = Failures(plan)
        profiling = self._options.profile
        timed = self._job.can_be_timed
        # A profile must show the resource alone, so it records only where that costs nothing per call.
        watch = {"watch_device": not profiling or self._size_rule == "best_fit", "watch_inner": not profiling}
        with self._built(plan, self.phases, **watch) as built:
            cold_ns, cold_s = self._first_pass(built, plan, failures)
            rebuild = (
                timed and not profiling and (built.scope.slowed or self._in_visits or self._job.cell.recorded_threads)
            )
            if not timed:
                self._notes.append("no time: on the simulated device it would be the stand-in's, not cudaMalloc's")
                self._estimate(plan, 0, self._first_timed_calls(plan))
            elif not rebuild:
                self._time(plan, partial(self._with_baseline, plan, built, cold_ns, cold_s), failures)
            if self._verifying and plan.device.has_driver:
                verify.check_contents(built.resource, plan, built.replayer.streams)
        if self._verifying and built.scope.ledger and self._kind.can_be_closed:
            verify.check_returned(built.scope.ledger, self._first_blocks)
        elif self._verifying:
            self._notes.append("verify could not see whether memory went back to the device")
        if rebuild:
            self._time(plan, partial(self._rebuilt, plan, failures), failures)
        return failures

    @contextmanager
    def _rebuilt(self, plan: ReplayPlan, failures: Failures) -> Iterator[WarmResource]:
        phases = Phases() if self._in_visits else self.phases  # visits come and go while it measures
        with self._built(plan, phases) as built:
            if self._job.cell.recorded_threads:
                built = replace(built, replayer=RecordedThreadsReplayer.after(built.replayer))
            with phases.phase(WARM_UP):
                started = time.perf_counter()
                cold_ns = built.replayer.whole_pass()
                failures.note_pass(built.replayer.failures)
            with self._with_baseline(plan, built, cold_ns, time.perf_counter() - started) as warm:
                yield warm

    @contextmanager
    def _with_baseline(
        self, plan: ReplayPlan, built: BuiltResource, cold_ns: int, cold_s: float
    ) -> Iterator[WarmResource]:
        replayer = built.replayer
        with closing(built.resource.idle()) as idle:
            baseline = type(replayer)(idle, replace(plan, driver=replayer.driver), replayer.streams, idle=True)
            baseline.whole_pass()
            with nullcontext() if self._options.profile else kernels_in_flight(plan, replayer.streams):
                yield WarmResource(built, baseline, cold_ns, cold_s)

    def _first_pass(self, built: BuiltResource, plan: ReplayPlan, failures: Failures) -> tuple[int, float]:
        """Gives the memory figures. Returns the timed part's nanoseconds, and the whole pass's seconds."""
        replayer, trace, profiling = built.replayer, plan.trace, self._options.profile
        with self.phases.phase(MEASURE if profiling else WARM_UP), replayer.connected(), ExitStack() as around:
            started = time.perf_counter()
            replayer.set_up()
            if profiling:
                self._rendezvous()
                around.enter_context(kernels_in_flight(plan, replayer.streams))
            with profiler_range(f"{self._spec.text} on {trace.name}") if profiling else nullcontext():
                elapsed = replayer.run()
            seconds = time.perf_counter() - started
            failures.note_pass(replayer.failures)
            placement = observe(built, trace) if built.scope.ledger else None
            if placement:
                self._first_blocks = placement.blocks
            self._memory = memory_figures(self._kind, self._size_rule, built, trace, placement)
            if plan.threads == 1:
                pointers = replayer.threads[0].pointers
                self._fidelity = fidelity_of(self._spec, trace, pointers, self._memory.peak_reserved_bytes)
            built.scope.raise_fault()
            if self._verifying:
                verify.check_pointers(replayer, trace)
                if placement and plan.threads == 1:
                    verify.check_from_upstream(placement.blocks, placement.requests)
            replayer.clear()
        return elapsed, seconds

    def _time(
        self, plan: ReplayPlan, warm_up: Callable[[], AbstractContextManager[WarmResource]], failures: Failures
    ) -> None:
        passes = TimedPasses(plan, warm_up, failures)
        try:
            with self.phases.phase(MEASURE):
                if self._options.profile:
                    passes.samples.append(passes.first.cold_ns)
                    passes.device_calls.append(self._first_timed_calls(plan))
                else:
                    self._rendezvous()
                    self._repeat(passes, self._options.budget)
                timing = passes.timing()
                if self._options.latency:
                    built, baseline, *_ = passes.warm
                    latencies = built.replayer.latency_pass(), baseline.latency_pass()
                    failures.note_pass(built.replayer.failures)
                    self._latency = summarise_latency(plan.trace, *latencies)
                self.phases.count("timed passes", len(timing.samples_ns))
                if self._verifying and not self._job.cell.recorded_threads:  # those share no order of events
                    verify.check_pointers(passes.warm.built.replayer, plan.trace)
        finally:
            passes.release()
        self._keep_time(plan, timing, passes.device_calls)

    def _keep_time(self, plan: ReplayPlan, timing: Timing, calls: list[NDArray[np.int64]]) -> None:
        typical = sorted(calls, key=len)[(len(calls) - 1) // 2]
        stand_in_ns = len(typical) * plan.device.stand_in_call_ns
        if stand_in_ns and stand_in_ns > _STAND_IN_SHARE * timing.median_ns:
            self._notes.append("no time: a pass spends too much of it in the simulated device")
            self._latency = None
            return
        self._timing = timing
        self._estimate(plan, max(timing.median_ns, 0), typical)

    def _first_timed_calls(self, plan: ReplayPlan) -> NDArray[np.int64]:
        """The sizes of the device calls in the timed part of pass 1."""
        return self._first_blocks[self._first_blocks[:, 0] >= plan.trace.timed_from, 2]

    def _estimate(self, plan: ReplayPlan, host_ns: float, steady_calls: NDArray[np.int64]) -> None:
        profile = self._job.device_profile
        if profile and plan.threads == 1 and len(self._first_blocks):
            first_calls = self._first_blocks[:, 2]
            self._estimated = estimate_time(profile, self._adds_events(plan), plan, host_ns, steady_calls, first_calls)

    def _adds_events(self, plan: ReplayPlan) -> bool:
        """Whether a GPU would add an event to each free. With a usable driver, RMM's Python build has paid already."""
        paid = plan.device.driver_version is not None and "python_build" in self._kind.traits(self._settings)
        return self._kind.records_event_on_free and not paid

    def _count(self, failures: Failures) -> str | None:
        """Adds the failures to the memory figures. Returns the reason to report, if there were any."""
        first = failures.first
        counts = {"failed_allocations": failures.in_first_failing_pass, "failed_in_all_passes": failures.total}
        self._memory = self._memory.model_copy(update=counts | {"first_failure": first})
        if first is None:
            return None
        in_pass = f" of pass {first.pass_number}" if first.pass_number > 1 else ""
        return (
            f"{counted(failures.in_first_failing_pass, 'allocation')} failed, "
            f"the first at event {first.event}{in_pass} ({format_bytes(first.size_bytes)})"
        )
