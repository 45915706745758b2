"""`tune`: size each layout, time it, and pick."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..devices.base import Device
from ..errors import RunError
from ..measure.built import DoesNotFit
from ..measure.cell import Cell, Recorded
from ..measure.environment import describe_environment
from ..measure.measurement import Job
from ..measure.sweep import Progress, Step, Sweep
from ..resources.registry import ResourceSpec, parse_resource
from ..results.advice import Candidate, Objective, Tuning
from ..results.model import Method, Result
from ..trace.edits import repeated, with_leftovers_freed, with_requests
from ..trace.model import ALLOCATE, MAX_OPERATIONS, Trace
from ..units import align_up, counted, format_bytes
from .layouts import growing_pools, suggested_layouts
from .ranking import gain, ranked, with_front
from .size_search import SizeSearch, sized
from .subject import FOLDED, Subject, replay_once, rmm_code

DEFAULT_BUDGET_S = 40.0
_SIZING_SHARE, _TIMING_SHARE = 0.5, 0.15
"""The rest of the budget goes on starting workers and on first passes."""
_REPETITIONS = 3
_FINALISTS = 3
_COSTLY = 4
"""Over this many times the lower bound, the memory that speed costs is worth a warning."""
_DEFAULTS = ("pool", "binning")


@dataclass
class Tuner:
    subject: Subject
    simulated: Device
    gpu: Device | None
    objective: Objective
    budget_s: float
    progress: Progress

    def tune(self) -> Tuning:
        trace = self.subject.trace
        self._started = time.monotonic()
        self._notes = [*trace.warnings, *([FOLDED] if trace.streams > 1 else [])]
        self._to_hold = self._with_fatal_requests()
        candidates = self._sized_candidates()
        if all(candidate.default for candidate in candidates):
            raise RunError(
                f"no configuration was found that fits in {format_bytes(self.simulated.capacity_bytes)}; "
                f"the trace has {format_bytes(self._to_hold.peak_live_bytes)} live at its peak"
            )
        results = self._measure(candidates, self.simulated)
        speed = float(np.median([each for r in results.values() if r.time for each in r.time.reference_ns] or [1]))
        candidates = ranked(with_front([_screened(c, results[c.spec], speed) for c in candidates]), self.objective)
        finalists = self._confirmed(candidates) if self.gpu else candidates
        best = finalists[0]
        if best.problem:
            self._notes.insert(0, f"the winner passes once, but {best.problem}")
        lower_bound = _least_memory(self._to_hold)
        if best.memory_bytes > _COSTLY * lower_bound:
            self._notes.append(
                f"the winner takes {best.memory_bytes / lower_bound:.0f} times the memory that cuda needs; "
                "--capacity sets a limit, and the front has cheaper choices"
            )
        confirmed = {candidate.spec for candidate in finalists}
        return Tuning(
            environment=describe_environment(self.simulated),
            confirmed_on=describe_environment(self.gpu) if self.gpu else None,
            trace=self.subject.label,
            objective=self.objective,
            peak_live_bytes=trace.peak_live_bytes,
            lower_bound_bytes=lower_bound,
            best=best,
            gains=[gain(best, c, self.objective) for name in _DEFAULTS for c in finalists if c.spec == name],
            candidates=[*finalists, *(c for c in candidates if c.spec not in confirmed)],
            notes=self._notes,
        )

    def _with_fatal_requests(self) -> Trace:
        """What a candidate must have room for. Advice that repeats the failure which ended the job is no advice."""
        failures = self.subject.failures
        fatal = [failure for failure in failures if failure.outcome == "log_ends"]
        if len(fatal) < len(failures):
            self._notes.append("sizes leave out failed requests that the job survived; `fit` gives room for them too")
        if not fatal:
            return self.subject.trace
        self._notes.append(
            f"sizes include the request for {format_bytes(fatal[-1].size)} at which the log ends. "
            "They are lower bounds: the job may go on to need more"
        )
        return with_requests(self.subject.trace, fatal)

    def _report(self, doing: str) -> None:
        self.progress(Step(time.monotonic() - self._started, self.budget_s, doing))

    def _sized_candidates(self) -> list[Candidate]:
        trace, capacity = self._to_hold, self.simulated.capacity_bytes
        layouts = [*map(parse_resource, _DEFAULTS), *suggested_layouts(trace, capacity)]
        deadline = self._started + _SIZING_SHARE * self.budget_s
        candidates, too_large = [], 0
        for index, layout in enumerate(layouts):
            left = deadline - time.monotonic()
            if left <= 0 and layout.text not in _DEFAULTS:
                self._notes.append(f"the budget ran out with {counted(len(layouts) - index, 'layout')} untried")
                break
            # The plain pool usually needs least, so it gets the closest search.
            size = self._size(layout, left / (3 if index == 0 else len(layouts) - index))
            if layout.text in _DEFAULTS:
                candidates.append(_candidate(layout, size, default=True))
            if size <= capacity:
                candidates.append(_candidate(sized(layout, size), size))
            too_large += size > capacity
        for pool in growing_pools(trace):
            try:
                outcome = replay_once(pool, self.simulated, trace)
            except DoesNotFit:
                continue
            if not outcome.failures:
                candidates.append(_candidate(pool, outcome.peak_reserved_bytes))
        if too_large:
            self._notes.append(f"{counted(too_large, 'layout')} needed more than {format_bytes(capacity)}")
        return candidates

    def _size(self, layout: ResourceSpec, budget_s: float) -> int:
        """For memory, the smallest size found. For time, the safe size, also for a second run of the job."""
        trace, capacity = self._to_hold, self.simulated.capacity_bytes
        if self.objective == "time" and layout.kind.name == "binning" and 4 * len(trace) <= MAX_OPERATIONS:
            trace = repeated(with_leftovers_freed(trace), 2)  # the second run finds the bins already grown
        search = SizeSearch(layout, trace, budget_s, lambda: self._report(f"sizing {layout.text}"))
        sizes = search.sizes(enough_below=capacity if self.objective == "time" else 0)
        return sizes.safe_bytes if self.objective == "time" and sizes.safe_bytes <= capacity else sizes.smallest_bytes

    def _measure(self, candidates: Sequence[Candidate], device: Device) -> dict[str, Result]:
        method = Method(budget_s=min(_TIMING_SHARE * self.budget_s / (_REPETITIONS * len(candidates)), 1))
        recorded = Recorded.of(self.subject.trace)
        sweep = Sweep(
            [Job(Cell(candidate.spec, recorded), device, method) for candidate in candidates],
            describe_environment(device),
            method,
            _REPETITIONS,
            progress=lambda step: self._report(f"timing {step.doing}"),
        )
        return {result.resource: result for result in sweep.run()}

    def _confirmed(self, candidates: list[Candidate]) -> list[Candidate]:
        assert self.gpu is not None
        finalists = [c for c in candidates if not c.default][:_FINALISTS] + [c for c in candidates if c.default]
        results = self._measure(finalists, self.gpu)
        passed = []
        for candidate in finalists:
            result = results[candidate.spec]
            if result.time and result.rankable_ns:
                figures = {"gpu_ns_per_op": result.rankable_ns, "gpu_ns_range": result.time.spread_per_op}
                passed.append(candidate.model_copy(update=figures))
            else:
                self._notes.append(f"on the GPU, {candidate.spec} has no time: {result.reason or 'within the noise'}")
        if not passed:
            raise RunError("no finalist passed on the GPU; try a --capacity below its free memory")
        return ranked(passed, self.objective)


def _least_memory(trace: Trace) -> int:
    rounded = align_up(trace.size.astype(np.int64))
    return int(np.cumsum(np.where(trace.operation == ALLOCATE, rounded, -rounded)).max())


def _candidate(spec: ResourceSpec, memory_bytes: int, default: bool = False) -> Candidate:
    return Candidate(spec=spec.text, code=rmm_code(spec), memory_bytes=memory_bytes, default=default)


def _screened(candidate: Candidate, result: Result, reference_ns: float) -> Candidate:
    """Simulated time is all CPU work, so each repetition is scaled to the machine's typical speed."""
    figures: dict[str, object] = {"device_calls": result.memory.device_calls, "problem": result.reason}
    if (time := result.time) and result.rankable_ns:
        each = np.divide(time.repetition_medians_ns, time.reference_ns) * reference_ns / time.operations
        figures |= {"ns_per_op": float(np.median(each)), "ns_range": (float(each.min()), float(each.max()))}
    return candidate.model_copy(update=figures)
