"""`tune`: size each candidate, time it, and pick."""

from collections.abc import Sequence

import numpy as np

from ..devices.base import Device
from ..errors import InputError, RunError, Unsupported
from ..measure.cell import Cell, Recorded
from ..measure.demand import demand_of
from ..measure.environment import describe_environment
from ..measure.measurement import Job
from ..measure.single_pass import cannot_advise
from ..measure.sweep import Sweep
from ..measure_options import MeasureOptions
from ..resources.kind import ResourceSpec
from ..resources.registry import default_of
from ..results.advice import Candidate, Objective, Snippet, Tuning
from ..results.findings import Amount, Count, FasterButLarger, Finding, Problem, Remark
from ..results.model import Result
from ..trace.edits import with_requests
from ..trace.model import ALLOCATE, Trace
from ..units import align_down, align_up, counted, format_bytes
from .named_trace import NamedTrace
from .own_allocator import own_allocator, with_margin
from .ranking import clearly_faster, gain, ranked, time_of, with_front
from .replays import Replays
from .size_search import SizeSearch

_SIZING_SHARE, _TIMING_SHARE = 0.5, 0.15
"""The rest of the budget goes on starting workers and on first passes."""
_UNTIMED_SIZING_SHARE = 0.85
_REPETITIONS = 3
_FINALISTS = 3


class Tuner:
    def __init__(
        self,
        named: NamedTrace,
        asked: ResourceSpec | None,
        objective: Objective | None,
        replays: Replays,
        gpu: Device | None,
    ) -> None:
        self._named, self._replays, self._gpu = named, replays, gpu
        self._own = own_allocator(named, [asked] if asked else [], replays)
        self._findings: list[Finding] = list(self._own.findings)
        self._job = self._with_fatal_requests()
        spec = asked or self._own.runnable
        self._spec = spec.kind.from_empty(spec, demand_of(self._job))
        self._spec_is_current = asked is not None or self._spec.text != default_of(spec.kind.library).text
        """Otherwise the trace does not say what the program has."""
        self._objective: Objective = objective or spec.kind.objective
        self._timed_in_cpp: set[str] = set()
        self._untried = 0
        self._timed = "time" in (self._objective, spec.kind.objective)

    def tune(self) -> Tuning:
        candidates = self._sized_candidates()
        if all(each.default or each.problem or each.what_if != self._what_if for each in candidates):
            raise self._nothing_fits()
        if self._timed:
            candidates = self._with_times(candidates)
        candidates = ranked(with_front(candidates), self._objective)
        finalists = self._confirmed(candidates, self._gpu) if self._gpu and self._timed else candidates
        best, kind = finalists[0], self._spec.kind
        faster = [each for each in candidates if not each.default and not each.what_if and clearly_faster(each, best)]
        if self._objective == "time" and faster and not self._gpu:
            fastest = min(faster, key=time_of)
            name, speed_up = fastest.label or fastest.spec, time_of(best) / time_of(fastest)
            self._findings.append(FasterButLarger(resource=name, memory_bytes=fastest.memory_bytes, speed_up=speed_up))
        if self._objective == "time" and best.spec in self._timed_in_cpp:
            self._findings.append(Remark(code="timed_in_cpp"))
        references = [c for spec in self._references() for c in finalists if c.default and c.spec == spec.text]
        references += [each for each in finalists if each.current and not each.default]
        confirmed = {candidate.spec for candidate in finalists}
        margin = best.margin if kind.sized(0) else self._own.margin
        return Tuning(
            environment=describe_environment(self._replays.device),
            confirmed_on=describe_environment(self._gpu) if self._gpu and self._timed else None,
            trace=self._named.label,
            what_if=self._what_if,
            fidelity=self._own.fidelity,
            objective=self._objective,
            release=kind.release(self._spec.options),
            peak_live_bytes=self._named.trace.peak_live_bytes,
            lower_bound_bytes=_least_memory(self._job),
            best=best,
            margin=margin,
            recommended_bytes=best.memory_bytes if kind.sized(0) else with_margin(best.memory_bytes, margin),
            gains=[gain(best, each, self._objective) for each in references],
            candidates=[*finalists, *(c for c in candidates if c.spec not in confirmed)],
            findings=[*self._findings, Remark(code="leave_room")],
            warnings=list(self._named.trace.warnings),
        )

    def _nothing_fits(self) -> RunError:
        capacity, live = self._replays.device.capacity_bytes, self._job.peak_live_bytes
        cause = f"the trace has {format_bytes(live)} live at its peak"
        if self._untried and live <= capacity:
            cause += f", and the budget ran out with {counted(self._untried, 'candidate')} untried, so raise --budget"
        return RunError(f"no configuration was found that fits in {format_bytes(capacity)}; {cause}")

    @property
    def _what_if(self) -> bool:
        return self._named.is_what_if(self._spec.kind)

    def _references(self) -> list[ResourceSpec]:
        return self._spec.kind.references() or default_of(None).kind.references()

    def _with_fatal_requests(self) -> Trace:
        """What a candidate must have room for: a size that repeats the failure which ended the job would not help."""
        fatal = self._named.fatal_failures
        if len(fatal) < len(self._named.failures):
            self._findings.append(Remark(code="survived_failures_left_out"))
        if fatal:
            self._findings.append(Amount(code="sized_for_fatal_request", bytes=fatal[-1].size))
        elif not len(self._named.trace):
            raise InputError(f"{self._named.label} has no request that any device could grant")
        return with_requests(self._named.trace, fatal)

    def _sized_candidates(self) -> list[Candidate]:
        replays, kind = self._replays, self._spec.kind
        capacity, references = replays.device.capacity_bytes, [spec.text for spec in self._references()]
        specs = [self._spec] * self._spec_is_current + list(kind.candidates(self._spec, demand_of(self._job), capacity))
        specs = list({spec.text: spec for spec in [*specs, *self._references()]}.values())
        reserve_s = (1 - (_SIZING_SHARE if self._timed else _UNTIMED_SIZING_SHARE)) * replays.budget_s
        candidates: list[Candidate] = []
        too_large = 0
        for index, spec in enumerate(specs):
            left_s = replays.left_s - reserve_s
            if left_s <= 0 and index and spec.text not in references and not spec.kind.is_sized(spec.given):
                self._untried += 1
                continue
            try:
                # The first usually needs least, so it gets the closest search.
                found = self._sized(spec, left_s / (3 if index == 0 else len(specs) - index), spec.text in references)
            except Unsupported as reason:
                if index == 0:
                    raise cannot_advise(spec, reason) from None
                self._findings.append(Problem(code="candidate_unsupported", resource=spec.text, reason=str(reason)))
                continue
            except RunError as error:
                self._findings.append(Problem(code="candidate_failed", resource=spec.text, reason=str(error)))
                continue
            candidates += [each for each in found if each.default or each.current or each.memory_bytes <= capacity]
            too_large += any(each.memory_bytes > capacity for each in found)
        self._findings += [Count(code="candidates_untried", count=self._untried)] * bool(self._untried)
        self._findings += [Count(code="candidates_too_large", count=too_large)] * bool(too_large)
        return [
            each.model_copy(update={"problem": "it does not fit the device"})
            if each.current and each.memory_bytes > capacity
            else each
            for each in candidates
        ]

    def _sized(self, spec: ResourceSpec, budget_s: float, reference: bool) -> list[Candidate]:
        replays, kind = self._replays, spec.kind
        capacity, current = replays.device.capacity_bytes, self._spec_is_current and spec.text == self._spec.text
        if kind.is_sized(spec.given):
            outcome = replays.run(spec, self._job)
            grows = kind.limit(spec.options) is None
            as_given = self._candidate(spec, outcome.peak_reserved_bytes, current=current, grows=grows)
            if outcome.passed:
                return [as_given]
            return [as_given.model_copy(update={"problem": "it runs out of memory"})] if current else []
        search = SizeSearch(replays, spec, [self._job], budget_s)
        sizes = search.sizes(enough_below=capacity)
        if search.streams_folded and Remark(code="streams_folded") not in self._findings:
            self._findings.append(Remark(code="streams_folded"))
        needed = sizes.safe_bytes if sizes.safe_bytes <= capacity else sizes.smallest_bytes
        rough = {"memory_is_upper_bound": search.is_rough(needed)}
        if not kind.sized(0):
            outcome = replays.run(spec, self._job)
            peak = outcome.peak_reserved_bytes if kind.heap_rules(spec.options).releases_segments else None
            figures = {"peak_reserved_bytes": peak, "device_calls": outcome.device_calls}
            return [self._candidate(spec, needed, current=current).model_copy(update=figures | rough)]
        size = min(with_margin(needed, self._own.margin), align_down(capacity))
        if size <= needed or not search.passes(size):
            size = needed
        margin = {"margin": round(size / needed - 1, 3)}
        found = [self._candidate(spec, size, default=True, current=current)] if reference else []
        found += [self._candidate(spec.sized(size), size)] if kind.library == self._spec.kind.library else []
        return [each.model_copy(update=margin | rough) for each in found]

    def _candidate(
        self, spec: ResourceSpec, memory: int, *, default: bool = False, current: bool = False, grows: bool = False
    ) -> Candidate:
        snippets = [Snippet(where=where, text=text) for where, text in spec.kind.snippets(spec.options)]
        return Candidate(
            spec=spec.text,
            label=spec.kind.name if default else spec.kind.label(spec.given),
            code=snippets[0].text if snippets else "",
            snippets=snippets,
            memory_bytes=memory,
            default=default,
            current=current,
            grows=grows,
            changes=0 if spec.kind.sized(0) else len(self._spec.differences(spec)),
            what_if=self._named.is_what_if(spec.kind),
        )

    def _measure(self, candidates: Sequence[Candidate], device: Device) -> dict[str, Result]:
        budget_s = min(_TIMING_SHARE * self._replays.budget_s / (_REPETITIONS * len(candidates)), 1)
        options = MeasureOptions(budget=budget_s, repetitions=_REPETITIONS)
        recorded = Recorded.of(self._named.trace if len(self._named.trace) else self._job)
        sweep = Sweep(
            [Job(Cell(candidate.spec, recorded), device, options) for candidate in candidates],
            describe_environment(device),
            options,
            progress=lambda step: self._replays.report(f"timing {step.doing}"),
            paired=False,  # each turn would be too short at this budget, so the machine's speed is allowed for instead
        )
        return {result.resource: result for result in sweep.run()}

    def _with_times(self, candidates: list[Candidate]) -> list[Candidate]:
        results = self._measure(candidates, self._replays.device)
        self._timed_in_cpp = {spec for spec, result in results.items() if "cpp_build" in result.traits}
        speed = float(np.median([each for r in results.values() if r.time for each in r.time.reference_ns] or [1]))
        self._findings += [
            Problem(code="candidate_failed", resource=each.label or each.spec, reason=reason)
            for each in candidates
            if (reason := results[each.spec].reason) and not each.problem
        ]
        return [_screened(each, results[each.spec], speed) for each in candidates]

    def _confirmed(self, candidates: list[Candidate], gpu: Device) -> list[Candidate]:
        finalists = [c for c in candidates if not c.default][:_FINALISTS]
        finalists += [c for c in candidates if (c.default or c.current) and c not in finalists]
        results = self._measure(finalists, gpu)
        passed = []
        for candidate in finalists:
            result = results[candidate.spec]
            if result.time and result.rankable_ns:
                figures = {"gpu_ns_per_op": result.rankable_ns, "gpu_ns_range": result.time.spread_per_op}
                passed.append(candidate.model_copy(update=figures))
            else:
                self._findings.append(Problem(code="no_gpu_time", resource=candidate.spec, reason=result.reason or ""))
        if not passed:
            raise RunError("no finalist passed on the GPU; try a --capacity below its free memory")
        return ranked(passed, self._objective)


def _least_memory(trace: Trace) -> int:
    rounded = align_up(trace.size.astype(np.int64))
    return int(np.cumsum(np.where(trace.operation == ALLOCATE, rounded, -rounded)).max())


def _screened(candidate: Candidate, result: Result, reference_ns: float) -> Candidate:
    """Simulated time is all CPU work, so each repetition is scaled to the machine's typical speed."""
    figures = {"device_calls": result.memory.device_calls, "problem": candidate.problem or result.reason}
    if not ((time := result.time) and result.rankable_ns):
        return candidate.model_copy(update=figures)
    each = np.divide(time.repetition_medians_ns, time.reference_ns) * reference_ns / time.operations
    times = {"ns_per_op": float(np.median(each)), "ns_range": (float(each.min()), float(each.max()))}
    return candidate.model_copy(update={**figures, **times})
