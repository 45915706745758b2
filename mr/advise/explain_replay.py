"""`explain` with a resource: replay, look at the heap where it fails, and test every suggestion."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..devices.base import Device
from ..measure.built import DoesNotFit
from ..measure.environment import describe_environment, rmm_version
from ..resources.registry import ResourceSpec, parse_resource
from ..results.advice import Explanation, Remedy, Verdict
from ..trace.edits import ending_with_request, with_requests
from ..trace.model import Trace
from ..units import align_down, align_up, format_bytes
from .address_map import address_map
from .diagnosis import MOST_BLOCKERS, Request, blockers_of, scattered
from .heap import IMMOVABLE, Heap, held_before
from .size_search import SizeSearch, sized
from .subject import FOLDED, Outcome, Subject, replay_once, rmm_code


def explain_replay(
    subject: Subject, spec: ResourceSpec, device: Device, event: int | None, budget_s: float
) -> Explanation:
    return _Study(subject, spec, device, budget_s).explain(event)


class _Study:
    def __init__(self, subject: Subject, spec: ResourceSpec, device: Device, budget_s: float) -> None:
        self._subject, self._trace = subject, subject.trace
        self._spec, self._device, self._budget_s = spec, device, budget_s
        self._notes = [*subject.trace.warnings, *([FOLDED] if subject.trace.streams > 1 else [])]
        limit = spec.options.get("max") if spec.kind.best_fit_pool else None
        self._ceiling = device.capacity_bytes if limit is None else min(limit, device.capacity_bytes)

    def explain(self, event: int | None) -> Explanation:
        try:
            fields = self._diagnose(event)
        except DoesNotFit as refusal:
            fields = self._cannot_build(refusal.refused_bytes)
        origin, kind = self._trace.origin, self._spec.kind
        return Explanation(
            **fields,
            environment=describe_environment(self._device),
            trace=self._subject.label,
            source="replay",
            allocator=f"{self._spec.text} (RMM {rmm_version()})" if kind.library == "RMM" else self._spec.text,
            what_if=bool(origin and origin.allocator not in (None, kind.library)),
            remedy=self._remedy() if fields["failed"] else None,
            notes=self._notes,
        )

    def _fails(self, request: Request, freed: list[int] | None = None) -> bool:
        trace = ending_with_request(self._trace, request.event, request.size, freed or [])
        return len(trace) - 1 in replay_once(self._spec, self._device, trace, stop_at_failure=False).failures

    def _diagnose(self, event: int | None) -> dict[str, Any]:
        trace, recorded = self._trace, self._subject.failures
        marker = Request.of_failure(recorded[0]) if recorded else None
        if event is not None:
            request = Request.chosen(trace, event, recorded)
            marker = request if request.recorded_failure else marker
        reproduced = None if marker is None else self._fails(marker)
        if event is None:
            first = replay_once(self._spec, self._device, trace).failures
            if first and not (marker and reproduced and marker.event <= first[0]):
                request = Request.of_event(trace, first[0])
                if marker and first[0] < marker.event:
                    reproduced = False
                    self._notes.insert(0, "the replay fails earlier than the recording did")
            else:
                request = marker or Request.of_event(trace, trace.peak_event)
                if marker is None:
                    self._notes.insert(0, "no request failed, so this is the one that reached the peak")
        prefix = ending_with_request(trace, request.event, request.size)
        outcome = replay_once(self._spec, self._device, prefix, stop_at_failure=False)
        return self._at(request, outcome) | request.fields() | {"reproduced": reproduced}

    def _at(self, request: Request, outcome: Outcome) -> dict[str, Any]:
        trace, event, placement = self._trace, request.event, outcome.placement
        made = placement.requests[(placement.requests[:, 2] > 0) & (placement.requests[:, 0] < event)]
        addresses = np.zeros(trace.allocations, dtype=np.int64)
        addresses[trace.allocation[made[:, 0]]] = made[:, 1]
        live = trace.live_before(event)
        live = live[addresses[live] != 0]
        live_sizes = trace.size[trace.born[live]].tolist()
        owner = {
            (a, align_up(size)): n
            for a, size, n in zip(addresses[live].tolist(), live_sizes, live.tolist(), strict=True)
        }
        blocks = held_before(placement.pool, event)
        owners = np.array([owner.get((a, size), IMMOVABLE) for a, size in blocks.tolist()], dtype=np.int64)
        heap = Heap(held_before(placement.blocks, event), blocks, owners)
        rounded = sum(size for _, size in owner)
        failed = event in outcome.failures

        verdict: Verdict = "granted"
        summary, blockers = "This request was granted.", []
        if failed:
            from_pool = outcome.pool_refused_bytes or align_up(request.size)
            verdict, summary = self._verdict(heap, rounded, align_up(request.size), from_pool)
            blockers = self._blockers(request, heap, from_pool, dict(zip(live.tolist(), live_sizes, strict=True)))
        # With no failure, the pool's unused tail would leave the picture nearly empty.
        shown = heap.segments if failed else heap.segments[:0]
        return {
            "failed": failed,
            "live_bytes": sum(live_sizes),
            "reserved_bytes": heap.reserved_bytes,
            "free_bytes": heap.reserved_bytes - rounded,
            "largest_free_bytes": None if self._spec.kind.name == "fixed_size" else heap.largest_free_bytes,
            "parked_bytes": heap.used_bytes - rounded if self._spec.kind.name == "binning" else None,
            "verdict": verdict,
            "summary": summary,
            "blockers": blockers_of(trace, blockers, event),
            "address_map": address_map(trace, addresses, event, shown, blockers),
        }

    def _verdict(self, heap: Heap, live: int, request: int, from_pool: int) -> tuple[Verdict, str]:
        capacity, needed = self._device.capacity_bytes, live + request
        would_be = f"with this request {format_bytes(needed)} would be live"
        if needed > capacity:
            return ("does_not_fit", f"The data does not fit: {would_be}, and the device has {format_bytes(capacity)}.")
        if needed > self._ceiling:
            return "limit", f"A limit: {would_be}, above the pool's maximum of {format_bytes(self._ceiling)}."
        if self._spec.kind.name == "fixed_size":
            return "bins", (
                f"Memory is parked in fixed-size blocks: {format_bytes(live)} live takes "
                f"{format_bytes(heap.reserved_bytes)}, and the device has no room for another chunk."
            )
        parked = heap.used_bytes - live
        if from_pool > request or (parked and heap.used_bytes + request > self._ceiling):
            chunk = f", and this request's bin can only grow by {format_bytes(from_pool)} at once" * (
                from_pool > request
            )
            return ("bins", f"Memory is parked in bins: they hold {format_bytes(parked)} that is not live{chunk}.")
        headroom = self._ceiling - heap.reserved_bytes
        if max(heap.largest_free_bytes, headroom) >= request:
            return ("unknown", "There was room for this request, so the allocator refused it for reasons of its own.")
        return scattered(heap, request, headroom, "upstream block")

    def _blockers(self, request: Request, heap: Heap, from_pool: int, live: dict[int, int]) -> list[int]:
        """Each guess is replayed, with those allocations freed just before the request."""
        as_large = sorted((size, allocation) for allocation, size in live.items() if size >= request.size)
        guesses = [
            heap.fewest_in_the_way(from_pool),
            [allocation for _, allocation in as_large[:1]],
            heap.largest_totalling(from_pool - (self._ceiling - heap.reserved_bytes)),
        ]
        for guess in sorted(guesses, key=len):
            if 0 < len(guess) <= MOST_BLOCKERS and not self._fails(request, guess):
                return guess
        return []

    def _cannot_build(self, refused: int) -> dict[str, Any]:
        initial = self._spec.options.get("initial") or 0
        too_large = self._spec.kind.best_fit_pool and initial > self._device.capacity_bytes
        bins = self._spec.kind.name in ("binning", "fixed_size") and not too_large
        what = "Memory is parked in bins: each takes a whole chunk at the start" if bins else "A limit"
        return {
            "failed": True,
            "request_bytes": refused,
            "verdict": "bins" if bins else "limit",
            "summary": f"{what}. The resource cannot even be built within {format_bytes(self._ceiling)}.",
        }

    def _remedy(self) -> Remedy | None:
        requests = self._subject.failures
        job = with_requests(self._trace, requests) if requests else self._trace
        if job.peak_live_bytes > self._device.capacity_bytes:
            self._notes.insert(0, f"the whole trace has {format_bytes(job.peak_live_bytes)} live at its peak")
            return None
        for spec in self._changes(job):
            try:
                if not replay_once(spec, self._device, job).failures:
                    return Remedy(spec=spec.text, code=rmm_code(spec))
            except DoesNotFit:
                continue
        return None

    def _changes(self, job: Trace) -> Iterator[ResourceSpec]:
        """From the smallest change to the largest."""
        capacity = self._device.capacity_bytes
        layouts = [self._spec] if self._spec.kind.best_fit_pool else []
        layouts += [] if self._spec.kind.name == "pool" else [parse_resource("pool")]
        if self._ceiling < capacity:
            yield from (sized(spec, align_down(self._ceiling)) for spec in layouts)
        for spec in layouts:
            sizes = SizeSearch(spec, job, self._budget_s / len(layouts)).sizes(enough_below=capacity)
            fitting = (sizes.safe_bytes, sizes.smallest_bytes)
            yield from (sized(spec, size) for size in fitting if size <= capacity)
        yield parse_resource("cuda")
