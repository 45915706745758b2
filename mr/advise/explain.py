"""`explain`: find the request in question, diagnose it, reproduce it, and replay the remedies."""

from dataclasses import dataclass, field
from functools import partial

from ..errors import InputError, Unsupported
from ..measure.demand import demand_of
from ..measure.environment import describe_environment
from ..measure.single_pass import Outcome
from ..resources.kind import ResourceSpec
from ..results.advice import Explanation, Remedy
from ..results.exploration import Explorer
from ..results.findings import (
    Amount,
    CannotBuild,
    Exceeds,
    Finding,
    PoolGrowth,
    RecordedFailures,
    Remark,
    Reproduction,
    Waste,
    verdict_of,
)
from ..trace.edits import before_event, ending_with_request, with_requests
from ..trace.model import ALLOCATE, Trace
from ..trace.origin import FailedRequest
from .address_map import address_map
from .diagnosis import MOST_BLOCKERS, Diagnosis, Limits, pending_frees, waste
from .exploration import explore
from .heap import Heap, Ranges
from .history import HeapHistory
from .holders import Sites
from .named_trace import NamedTrace
from .own_allocator import own_allocator
from .remedies import replayed_remedies, shortfall
from .replays import Replays
from .size_search import SizeSearch

_WORTHWHILE = 0.95
"""Where nothing failed, a change is recommended only if it reserves less than this share of the memory."""


@dataclass
class _Moment:
    """The request in question, and what was found about it."""

    request: FailedRequest
    """Its `line` is zero unless it failed in the recording."""
    failed: bool
    history: HeapHistory
    diagnosis: Diagnosis
    findings: list[Finding] = field(default_factory=list)
    blockers: list[int] = field(default_factory=list)


class Explainer:
    def __init__(self, named: NamedTrace, asked: ResourceSpec | None, event: int | None, replays: Replays) -> None:
        self._named, self._trace, self._event, self._replays = named, named.trace, event, replays
        self._failure = self._recorded_failure()
        self._chosen = self._failure if event is None or self._failure else _request_at(self._trace, event)
        self._own = own = own_allocator(named, [asked] if asked else [], replays)
        origin, chosen = self._trace.origin, replays.device.capacity_chosen
        # Another capacity is a question for a replay, except for a log's failure, whose device is not recorded.
        self._from_recording = (
            asked is None
            and origin is not None
            and origin.address is not None
            and not (chosen and (origin.segments or not self._failure))
        )
        self._spec = asked or (own.runnable if own.problem else own.spec)
        self._settings = self._spec.kind.from_empty(self._spec, demand_of(self._trace))
        self._capacity = replays.device.capacity_bytes if chosen else self._recorded_capacity()
        if self._capacity is not None:
            replays.device = replays.on(self._capacity)
        self._findings: list[Finding] = []

    def explain(self) -> Explanation:
        if self._trace.origin and self._trace.origin.no_history and not self._failure:
            return self._state()
        if self._from_recording:
            return self._document(self._in_recording(), self._reproduce_recording())
        whole = self._replays.run(self._spec, self._job(), placement=True)
        if not whole.built:
            return self._cannot_build(whole)
        if whole.streams_folded:
            self._findings.append(Remark(code="streams_folded"))
        return self._document(*self._in_replay(whole))

    def _state(self) -> Explanation:
        history, end = self._recorded_history(), len(self._trace)
        heap = history.before(end)
        findings: list[Finding] = [
            Waste(code="waste_in_snapshot", event=end, live_bytes=heap.live_bytes, reserved_bytes=heap.reserved_bytes),
            *pending_frees(history, end),
            Remark(code="no_history"),
        ]
        return self._outline(False, 0, findings).model_copy(
            update=_heap_figures(history, heap, end, "snapshot", heap.segments, [])
        )

    def _recorded_failure(self) -> FailedRequest | None:
        """The one that `--event` names, or else the one that ended the job, or else the first."""
        if (origin := self._trace.origin) is None:
            return None
        if self._event is not None:
            return next((each for each in origin.failures if each.event == self._event), None)
        return origin.main_failure

    def _recorded_capacity(self) -> int | None:
        failure = self._failure
        if failure is None or failure.device_free is None:
            return None
        return self._recorded_history().reserved_bytes(failure.event, failure.line) + failure.device_free

    def _recorded_history(self) -> HeapHistory:
        settings = self._own.settings
        return HeapHistory.of_recording(self._trace, settings.kind.heap_rules(settings.options))

    def _job(self) -> Trace:
        """What a remedy has to get through: the trace, with the fatal request and the one being explained."""
        needed = [each for each in self._named.failures if each.outcome == "log_ends" or each == self._failure]
        if not needed and not len(self._trace):
            raise InputError(
                f"{self._trace.name} has no request that any device could grant, so nothing can be replayed"
            )
        return with_requests(self._trace, needed)

    def _in_recording(self) -> _Moment:
        history, request = self._recorded_history(), self._chosen or _request_at(self._trace, self._trace.peak_event)
        diagnosis = Diagnosis(history, request, Limits(self._capacity), request.line)
        moment = _Moment(request, self._failure is not None, history, diagnosis)
        self._findings.append(Remark(code="snapshot_has_no_block_sizes" if history.segments else "log_has_no_segments"))
        if not moment.failed:
            moment.findings = self._without_failure(history, request)
            return moment
        moment.findings = diagnosis.causes()
        if verdict_of(moment.findings[0]) != "unknown" and request.size <= diagnosis.heap.reserved_bytes + (
            request.device_free or 0
        ):
            in_the_way = diagnosis.suspects(moment.findings)[0]
            moment.blockers = in_the_way if len(in_the_way) <= MOST_BLOCKERS else []
        return moment

    def _without_failure(self, history: HeapHistory, request: FailedRequest) -> list[Finding]:
        if self._event is not None:
            return pending_frees(history, request.event)
        found = (
            [] if self._failure else [Remark(code="no_failure"), *waste(history, self._replays.device.capacity_bytes)]
        )
        return [*found, *(pending_frees(history, request.event) or pending_frees(history, len(self._trace)))]

    def _reproduce_recording(self) -> list[Reproduction]:
        """On the recording's own allocator. Where its size is not recorded, on the smallest that serves the log."""
        failure, own = self._failure, self._own
        if failure is None or failure not in self._named.failures or own.problem or own.too_slow:
            return []
        if failure.device_free is not None:
            return [self._reproduce(own.spec, failure)]
        if not failure.event:
            return []
        found, before = [], before_event(self._trace, failure.event)
        for spec in own.spec.kind.suspects(own.spec):
            try:
                size = SizeSearch(self._replays, spec, [before], self._replays.budget_s / 8).sizes().smallest_bytes
            except Unsupported:
                continue
            if size <= self._replays.device.capacity_bytes:
                found.append(self._reproduce(spec.sized(size), failure).model_copy(update={"size_inferred": True}))
                if found[-1].code == "reproduced":
                    return found[-1:]
        return found

    def _up_to(
        self, spec: ResourceSpec, request: FailedRequest, freed: list[int] | None = None
    ) -> tuple[Trace, Outcome]:
        trace = ending_with_request(self._trace, request, freed or [])
        return trace, self._replays.run(spec, trace, to_the_end=True, placement=not freed)

    def _reproduce(self, spec: ResourceSpec, failure: FailedRequest) -> Reproduction:
        trace, outcome = self._up_to(spec, failure)
        found = Reproduction(
            code="not_reproduced", resource=spec.text, capacity_bytes=self._replays.device.capacity_bytes
        )
        if outcome.placement is None or outcome.failures[:1] not in ([], [failure.event]):
            return found.model_copy(update={"code": "fails_earlier"})
        if not outcome.failures:
            return found
        heap = self._replayed_history(spec, trace, outcome).before(failure.event)
        free = {"free_bytes": heap.free_bytes, "largest_free_bytes": heap.largest_free_bytes}
        return found.model_copy(update={"code": "reproduced", **free})

    def _replayed_history(self, spec: ResourceSpec, trace: Trace, outcome: Outcome) -> HeapHistory:
        assert outcome.placement is not None
        return HeapHistory.of_replay(trace, spec.kind.heap_rules(outcome.settings or spec.options), outcome.placement)

    def _in_replay(self, whole: Outcome) -> tuple[_Moment, list[Reproduction]]:
        spec, job, request = self._spec, self._job(), self._chosen
        replayable = self._failure is not None and self._failure in self._named.failures
        reproductions = [self._reproduce(spec, self._failure)] if self._failure and replayable else []
        if self._event is None and not any(each.code == "reproduced" for each in reproductions):
            failures = (
                self._replays.run(spec, self._trace).failures if len(job) > len(self._trace) > 0 else whole.failures
            )
            if failures and len(self._trace):
                request = _request_at(self._trace, failures[0])
        if request is None or (request.line and not replayable):
            request = _request_at(self._trace, self._trace.peak_event)
        trace, outcome = self._up_to(spec, request)
        failed = request.event in outcome.failures
        history = self._replayed_history(spec, trace, outcome)
        maximum = spec.kind.limit(outcome.settings or spec.options)
        limits = Limits(self._replays.device.capacity_bytes, maximum, outcome.refused_bytes, outcome.bin_refused_bytes)
        moment = _Moment(request, failed, history, Diagnosis(history, request, limits if failed else Limits()))
        if not failed:
            moment.findings = self._without_failure(self._replayed_history(spec, job, whole), request)
            return moment, reproductions
        moment.findings = moment.diagnosis.causes()
        if verdict_of(moment.findings[0]) != "does_not_fit" and job.peak_live_bytes > (
            capacity := limits.capacity or 0
        ):
            moment.findings.insert(
                0, Exceeds(code="peak_exceeds_device", needed_bytes=job.peak_live_bytes, available_bytes=capacity)
            )
        for guess in sorted(moment.diagnosis.suspects(moment.findings), key=len):
            if (
                0 < len(guess) <= MOST_BLOCKERS
                and request.event + len(guess) not in self._up_to(spec, request, guess)[1].failures
            ):
                moment.blockers = guess
                break
        return moment, reproductions

    def _remedies(self, failed: bool, reproduced: bool | None, grew: bool) -> tuple[list[Remedy], Remedy | None]:
        """All that were replayed, and the one to recommend."""
        replays, settings = self._replays, self._settings
        tunable = settings.kind.objective == "memory" and self._event is None
        if (self._from_recording and (self._own.problem or self._own.too_slow)) or not (failed or grew or tunable):
            return [], None
        if failed and self._from_recording and self._failure not in self._named.failures:
            return [], None
        job = self._job()
        remedies = replayed_remedies(replays, settings, job, self._own.margin)
        best = remedies[0] if remedies and remedies[0].fits else None
        if self._named.fatal_failures:
            self._findings.insert(0, Remark(code="fits_up_to_failure"))
        if self._from_recording and reproduced is False:
            return remedies, None
        if tunable and (unchanged := replays.run(settings, job)).passed:
            if failed:
                self._findings.insert(0, Remark(code="passes_from_empty"))
            saves = best and (best.peak_reserved_bytes or 0) < _WORTHWHILE * unchanged.peak_reserved_bytes
            return remedies, best if saves else None
        if failed and best is None and (missing := shortfall(replays, settings, job)) > 0:
            self._findings.insert(0, Amount(code="must_free", bytes=missing))
        return remedies, best

    def _about_failures(self) -> list[Finding]:
        recorded, this = self._trace.origin.failures if self._trace.origin else (), self._failure
        others = [each for each in recorded if each != this]
        return [
            RecordedFailures.model_validate(
                {"code": code, "count": len(group), "request_bytes": group[0].size}
                | {name: getattr(group[0], name) for name in ("event", "place", "outcome")}
            )
            for code, group in (
                ("other_failures", others),
                ("this_failure", [this] if this and this.outcome != "log_ends" else []),
            )
            if group
        ]

    def _outline(self, failed: bool, request_bytes: int, findings: list[Finding]) -> Explanation:
        spec = self._own.settings if self._from_recording else self._spec
        release = None if self._from_recording else spec.kind.release(spec.options)
        return Explanation(
            environment=describe_environment(self._replays.device),
            trace=self._named.label,
            source="recording" if self._from_recording else "replay",
            allocator=spec.kind.library if self._from_recording else spec.text + f" ({release})" * bool(release),
            block_name=spec.kind.heap_rules(spec.options).block_name,
            what_if=self._named.is_what_if(spec.kind),
            fidelity=self._own.fidelity,
            failed=failed,
            request_bytes=request_bytes,
            verdict=verdict_of(findings[0]) if failed else "granted",
            findings=[*findings, *self._own.findings, *self._about_failures(), *self._findings],
            warnings=list(self._trace.warnings),
        )

    def _cannot_build(self, outcome: Outcome) -> Explanation:
        spec, capacity = self._spec, self._replays.device.capacity_bytes
        ceiling = Limits(capacity, spec.kind.limit(spec.options)).ceiling or 0
        bins = spec.kind.heap_rules(spec.options).bin_bytes
        cause = CannotBuild(available_bytes=ceiling, bin_bytes=bins if outcome.refused_bytes <= bins else 0)
        remedies, remedy = self._remedies(True, None, False)
        return self._outline(True, outcome.refused_bytes, [cause]).model_copy(
            update={"remedies": remedies, "remedy": remedy}
        )

    def _document(self, moment: _Moment, reproductions: list[Reproduction]) -> Explanation:
        request, heap, history = moment.request, moment.diagnosis.heap, moment.history
        reproduced = any(each.code == "reproduced" for each in reproductions) if reproductions else None
        grew = any(isinstance(each, PoolGrowth) for each in moment.findings)
        remedies, remedy = self._remedies(moment.failed, reproduced, grew)
        # With no failure, a pool's unused tail would leave the picture nearly empty.
        shown = heap.segments if moment.failed or self._from_recording else heap.segments[:0]
        figures = {
            "reproduced": reproduced,
            "event": request.event,
            "place": request.place or None,
            "site": request.site,
            "blockers": moment.diagnosis.blockers(moment.blockers),
            "remedies": remedies,
            "remedy": remedy,
        } | _heap_figures(
            history, heap, request.event, "failure" if moment.failed else "request", shown, moment.blockers
        )
        return self._outline(moment.failed, request.size, [*moment.findings, *reproductions]).model_copy(update=figures)


def _heap_figures(
    history: HeapHistory, heap: Heap, event: int, name: str, shown: Ranges, blockers: list[int]
) -> dict[str, object]:
    trace, only_bins = history.trace, history.rules.bin_bytes and history.bin_blocks is None
    marks = {name: max(event, 1), "peak": trace.peak_event + 1}
    return {
        "live_bytes": heap.live_bytes,
        "reserved_bytes": heap.reserved_bytes,
        "free_bytes": heap.free_bytes + heap.parked_bytes,
        "largest_free_bytes": None if only_bins else heap.largest_free_bytes,
        "parked_bytes": None if history.bin_blocks is None else heap.parked_bytes,
        "rounding_bytes": heap.rounded_bytes + heap.remainder_bytes - heap.live_bytes,
        "holders": Sites(trace).holders(event, history.address != 0),
        "address_map": address_map(trace, history.address, event, shown, blockers),
        "explorer": Explorer(partial(explore, trace, marks, history.address, history.segments or ()))
        if event
        else None,
    }


def _request_at(trace: Trace, event: int) -> FailedRequest:
    """One of the trace's own requests, in the form of those that failed in the recording."""
    if not 0 <= event < len(trace):
        raise InputError(f"there is no event {event}: the trace has events 0 to {len(trace) - 1}")
    if trace.operation[event] != ALLOCATE:
        nearest = trace.born[abs(trace.born - event).argmin()]
        raise InputError(f"event {event} is a free; the nearest allocation is event {nearest}")
    origin = trace.origin
    return FailedRequest(
        event,
        int(trace.size[event]),
        origin.place_of(event) if origin else "",
        "went_on",
        stream=int(trace.stream[event]),
        site=trace.site_of(event),
        thread=int(trace.thread[event]),
        stack=int(trace.stack[event]),
        time_ns=None if origin is None or origin.time_ns is None else int(origin.time_ns[event]),
    )
