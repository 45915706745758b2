"""`explain` with no resource: the recorded failure, from the file's own addresses."""

import numpy as np

from ..results.advice import Explanation, Verdict
from ..results.base import Environment
from ..trace.model import Trace
from ..trace.origin import Origin
from ..trace.recorded import TORCH_ROUNDING
from ..units import ALIGNMENT, MIB, align_up, counted, format_bytes
from .address_map import address_map
from .diagnosis import MOST_BLOCKERS, Request, blockers_of, scattered
from .heap import Heap, Ranges, ranges_of, union
from .subject import Subject

_OUTCOMES = {
    "retried": "a retry of this request succeeded",
    "went_on": "the program went on without retrying this request",
    "log_ends": "the recording ends at this failure",
}
_CANNOT_TELL = {
    "RMM": "the log cannot tell which resource made it, its limit, or what it held but never handed out: "
    "reserved and free count only addresses seen in use, and assume a pool. Replay with -r to test a resource",
    "PyTorch": "the snapshot cannot tell what other processes held, or a past block's size beyond its "
    "rounding to 512 bytes, so free space may be overstated",
}


def explain_recorded(
    subject: Subject, event: int | None, capacity: int | None, environment: Environment
) -> Explanation:
    trace, origin = subject.trace, subject.trace.origin
    assert origin is not None
    assert origin.address is not None
    assert origin.allocator is not None
    notes = [*trace.warnings, _CANNOT_TELL[origin.allocator]]
    if event is not None:
        request = Request.chosen(trace, event, origin.failures)
    elif origin.failures:
        request = Request.of_failure(origin.failures[0])
        if len(origin.failures) > 1:
            last = origin.failures[-1].event
            notes.insert(0, f"this is the first of {len(origin.failures):,} failures; --event {last} shows the last")
    else:
        request = Request.of_event(trace, trace.peak_event)
        notes.insert(0, "no request failed in the recording, so this is the one that reached the peak")

    step = TORCH_ROUNDING if origin.allocator == "PyTorch" else ALIGNMENT
    addresses = origin.address[trace.born].astype(np.int64)
    sizes = align_up(trace.size[trace.born].astype(np.int64), step)
    live = trace.live_before(request.event)
    live = live[np.argsort(addresses[live])]
    if origin.segments:
        segments = _segments_at(origin, request.event)
    else:
        made = trace.born < request.event
        segments = union(ranges_of(addresses[made], sizes[made]))
    heap = Heap(segments, ranges_of(addresses[live], sizes[live]), live)

    verdict: Verdict = "granted"
    summary, in_the_way = "This request was granted.", []
    if failure := request.recorded_failure:
        notes.insert(0, _OUTCOMES[failure.outcome])
        wanted = align_up(request.size, step)
        if failure.device_free is not None:
            verdict, summary = _torch_verdict(heap, wanted, failure.device_free)
        else:
            verdict, summary = _log_verdict(heap, wanted, capacity)
        if verdict != "unknown" and wanted <= heap.reserved_bytes:
            in_the_way = heap.fewest_in_the_way(wanted)
    in_the_way = in_the_way if len(in_the_way) <= MOST_BLOCKERS else []
    live_bytes = _asked_for(trace, live)
    return Explanation(
        **request.fields(),
        environment=environment,
        trace=subject.label,
        source="recording",
        allocator="PyTorch's caching allocator" if origin.allocator == "PyTorch" else "the program's RMM resource",
        failed=failure is not None,
        live_bytes=live_bytes,
        reserved_bytes=heap.reserved_bytes,
        free_bytes=int(heap.free_by_segment.sum()),
        largest_free_bytes=heap.largest_free_bytes,
        verdict=verdict,
        summary=summary,
        blockers=blockers_of(trace, in_the_way, request.event),
        notes=notes,
        address_map=address_map(trace, addresses, request.event, segments, in_the_way),
    )


def _asked_for(trace: Trace, allocations: np.ndarray) -> int:
    return int(trace.size[trace.born[allocations]].sum())


def _segments_at(origin: Origin, event: int) -> Ranges:
    """Mapped pieces of an expandable segment join up; ordinary segments never do."""
    parts = []
    for expandable in (False, True):
        held = [(s.address, s.size) for s in origin.segments if s.born <= event < s.died and s.expandable == expandable]
        ranges = np.array(held, dtype=np.int64).reshape(-1, 2)
        parts.append(union(ranges) if expandable else ranges)
    return ranges_of(*np.concatenate(parts).T)


def _torch_segment_for(request: int) -> int:
    """What PyTorch asks the device for when no cached block fits."""
    return 2 * MIB if request <= MIB else 20 * MIB if request < 10 * MIB else align_up(request, 2 * MIB)


def _torch_verdict(heap: Heap, request: int, device_free: int) -> tuple[Verdict, str]:
    cached = int(heap.free_by_segment.sum())
    if device_free >= _torch_segment_for(request):
        return "limit", (
            f"A limit: the device had {format_bytes(device_free)} free, enough for a new segment. Look for "
            "set_per_process_memory_fraction, or another process that held memory a moment earlier."
        )
    if cached + device_free < request:
        return "does_not_fit", (
            f"The data does not fit: PyTorch had {format_bytes(cached)} cached and the device "
            f"{format_bytes(device_free)} free, together less than the request."
        )
    if heap.largest_free_bytes >= request:
        return "split_blocks", (
            f"A cached block of {format_bytes(heap.largest_free_bytes)} was free, but not for this request: PyTorch "
            "keeps segments apart by stream, by private pool and by size class (up to 1 MiB, or above)."
        )
    verdict, summary = scattered(heap, request, device_free, "segment")
    return (verdict, f"{summary} PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True is made for this; it was not tried.")


def _log_verdict(heap: Heap, request: int, capacity: int | None) -> tuple[Verdict, str]:
    needed, free = heap.used_bytes + request, int(heap.free_by_segment.sum())
    if capacity is not None and needed > capacity:
        return "does_not_fit", (
            f"The data does not fit: with this request {format_bytes(needed)} would be live, "
            f"and the device has {format_bytes(capacity)}."
        )
    if free < request:
        known = "Give --capacity to test the first." if capacity is None else "It would fit the device."
        return "unknown", (
            f"The file cannot tell. With this request {format_bytes(needed)} would be live, and only "
            f"{format_bytes(free)} is known to be free: the data does not fit, a limit was reached, or the free "
            f"space lies where the log never looked. {known}"
        )
    if heap.largest_free_bytes >= request:
        return "unknown", (
            f"The file cannot tell. {format_bytes(heap.largest_free_bytes)} of adjoining addresses were free, but "
            "they may span upstream blocks that never merge, belong to a bin, or have gone back to the device."
        )
    verdict, summary = scattered(heap, request, 0, "address range")
    return verdict, f"{summary} The log shows {counted(len(heap.blocks), 'live block')}."
