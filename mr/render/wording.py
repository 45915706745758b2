"""The sentence for each finding."""

from typing import TypeVar, assert_never

from ..results.advice import Advice, Explanation
from ..results.findings import (
    VERDICTS,
    Amount,
    CannotBuild,
    Count,
    Exceeds,
    FasterButLarger,
    Finding,
    FreeSpace,
    HeldUnused,
    KeptApart,
    PendingFrees,
    PinnedSegment,
    PoolGrowth,
    Problem,
    RecordedFailures,
    Remark,
    Reproduction,
    Waste,
)
from ..units import counted, format_needed
from ..units import format_bytes as size
from .page import sentence

Document = TypeVar("Document", bound=Advice)
IN_SUMMARY = {
    *VERDICTS,
    "pinned_segment",
    "no_failure",
    "waste_at_peak",
    "waste_at_end",
    "waste_in_snapshot",
    "pool_growth",
    "pending_frees",
}
"""The findings that make up an explanation's summary. The rest are notes."""
_OUTCOMES = {
    "retried": "a retry succeeded",
    "went_on": "the program went on without retrying",
    "log_ends": "the recording ends there",
}
_REMARKS = {
    "no_failure": "no request failed",
    "no_history": "the snapshot has no history, so it shows one moment and no change can be replayed. To get one, run "
    "the program under `mrbench record`, or call torch.cuda.memory._record_memory_history(max_entries=1_000_000) first",
    "match_not_checked": (
        "replaying the recording on its own allocator takes too long for the budget, so the match was not "
        "checked; raise --budget for that"
    ),
    "log_has_no_segments": "a log cannot tell which resource made it, its limit, or what it held but never handed out. "
    "Reserved and free count only addresses seen in use; give -r to replay it on the resource that the program had",
    "snapshot_has_no_block_sizes": (
        "a snapshot cannot tell what other processes held, or the exact size of a past block"
    ),
    "passes_from_empty": "the same settings pass too when the replay starts empty, so it cannot show that a change "
    "cures the failure. Record from the start of the program for a firmer answer",
    "fits_up_to_failure": (
        "the recording ends at the failure, so 'fits' means up to that request: the job may need more"
    ),
    "streams_folded": (
        "the trace's streams were folded into one, so no size is proved: on a GPU each has its own free list"
    ),
    "size_options_ignored": "the size in the spec was set aside, since it is what fit finds",
    "driver_rounds_up": "the size for a resource that calls the device for every request is a lower bound: the "
    "driver rounds requests up",
    "safe_size_not_narrowed": "the budget ran out before a safe size was narrowed down; a larger --budget may lower it",
    "confirms_one_pass": "each pass keeps the blocks that the trace leaves live, except those as large as a block from "
    "before the "
    "recording, which it replaces. The confirming "
    "command frees them, so it checks one pass only",
    "survived_failures_left_out": "sizes leave out failed requests that the job survived; `mrbench fit` includes them",
    "timed_in_cpp": (
        "the best was timed in RMM's C++ build. A pool or fixed-size blocks made from Python place blocks alike, "
        "but are several times slower"
    ),
    "leave_room": "leave room beside it: the CUDA context and other libraries need device memory too",
}


def worded(document: Document) -> Document:
    """With its `notes`, and an explanation's `summary`, written from its findings."""
    if not isinstance(document, Explanation):
        return document.model_copy(update={"notes": [*map(words, document.findings), *document.warnings]})
    codes = {each.code for each in document.findings}
    wanted = IN_SUMMARY | (set() if document.failed else {"not_reproduced"})
    # A pinned segment says more than the free space that it leaves, so it goes first.
    first = "pinned_segment" if codes & {"split_segments", "fragmentation"} else None
    first = "peak_exceeds_device" if "peak_exceeds_device" in codes else first
    leading = sorted((each for each in document.findings if each.code in wanted), key=lambda each: each.code != first)
    granted = (
        []
        if document.failed or codes & {"no_failure", "not_reproduced", "no_history"}
        else ["This request was granted."]
    )
    summary = " ".join(granted + [sentence(words(each, document.block_name)) for each in leading])
    rest = [words(each) for each in document.findings if each.code not in wanted]
    return document.model_copy(update={"summary": summary, "notes": [*rest, *document.warnings]})


def words(found: Finding, block: str = "block") -> str:
    """`block` is what the allocator calls a block from the device."""
    match found:
        case Remark():
            return _REMARKS[found.code]
        case Exceeds():
            return _exceeds(found)
        case CannotBuild():
            bins = (
                f"memory is parked in bins, which take {size(found.bin_bytes)} at the start"
                if found.bin_bytes
                else "a limit"
            )
            return f"{bins}: the resource cannot even be built within {size(found.available_bytes)}"
        case HeldUnused(code="rounding_waste"):
            return (
                f"rounding wastes the memory: {size(found.live_bytes)} live takes {size(found.unused_bytes)} more, "
                "which no other request can use"
            )
        case HeldUnused():
            growth = (
                f", and this request's bin can only grow by {size(found.growth_bytes)} at once"
                if found.growth_bytes
                else ""
            )
            return f"memory is parked in bins: they hold {size(found.unused_bytes)} that is not live{growth}"
        case FreeSpace():
            return _free_space(found, block)
        case KeptApart():
            return f"{size(found.free_bytes)} is free in one {block}, but " + _kept_apart(found)
        case PinnedSegment():
            count, where = len(found.allocations), ", ".join(filter(None, (found.site, found.place)))
            blocks = (
                f"one {size(found.live_bytes)} block"
                if count == 1
                else f"{count} blocks of {size(found.live_bytes)} in all"
            )
            return (
                f"{blocks}{f' ({where})' if where else ''} pin{'s' * (count == 1)} a {size(found.segment_bytes)} "
                f"{block}, so it cannot go back to the device"
            )
        case PendingFrees():
            return (
                f"{size(found.bytes)} in {counted(found.blocks, 'block')} was freed by the program, but cannot be "
                "reused until another stream's work is done (record_stream)"
            )
        case Waste():
            unused = 1 - found.live_bytes / max(found.reserved_bytes, 1)
            figures = f"{size(found.live_bytes)} is live in {size(found.reserved_bytes)} reserved ({unused:.0%} unused)"
            if found.code == "waste_in_snapshot":
                return f"in this snapshot, {figures}"
            if found.code == "waste_at_peak":
                return f"at the peak, {figures}"
            return f"at the end, {figures}, with the live blocks scattered through it"
        case PoolGrowth():
            return (
                f"the request for {size(found.request_bytes)} at event {found.event} makes the pool grow from "
                f"{size(found.before_bytes)} to {size(found.after_bytes)} of the device's "
                f"{size(found.capacity_bytes)}, which starves other libraries"
            )
        case RecordedFailures(code="this_failure"):
            return f"after this request failed, {_OUTCOMES[found.outcome]}"
        case RecordedFailures():
            which = (
                "another request failed" if found.count == 1 else f"{found.count:,} other requests failed, the first"
            )
            return (
                f"{which} at {found.place}, for {size(found.request_bytes)}, and {_OUTCOMES[found.outcome]} "
                f"(--event {found.event})"
            )
        case Reproduction():
            return _reproduction(found)
        case Amount(code="request_alone"):
            return (
                f"nothing was live, so the request for {size(found.bytes)} alone exceeded what the resource could give"
            )
        case Amount(code="must_free"):
            return (
                "no change that was replayed helps: the program must free at least "
                f"{format_needed(found.bytes)}, or have a "
                "device larger by that much"
            )
        case Amount():
            return (
                f"sizes include the request for {size(found.bytes)} at which the recording ends. They are lower "
                "bounds: the job may go on to need more"
            )
        case Count(code="candidates_untried"):
            return f"the budget ran out with {counted(found.count, 'candidate')} untried"
        case Count():
            return f"{counted(found.count, 'candidate')} did not fit the device"
        case Problem():
            return _problem(found)
        case FasterButLarger():
            return (
                f"another candidate ({found.resource}) is {found.speed_up:.3g}x as fast, "
                f"but takes {size(found.memory_bytes)}"
            )
    assert_never(found)


def _exceeds(found: Exceeds) -> str:
    needed, available = size(found.needed_bytes), size(found.available_bytes)
    if needed == available:
        needed, available = (f"{each:,} bytes" for each in (found.needed_bytes, found.available_bytes))
    return {
        "exceeds_device": (
            f"the data does not fit: with this request {needed} would be live, and the device has {available}"
        ),
        "exceeds_limit": (
            f"a limit: with this request {needed} would be live, above the resource's maximum of {available}"
        ),
        "peak_exceeds_device": (
            f"the data does not fit: {needed} is live at the peak, and the device has {available}. This request "
            "is only the first to fail"
        ),
        "size_exceeds_device": f"{needed} is more than the device's {available}",
    }[found.code]


def _free_space(found: FreeSpace, block: str) -> str:
    free, largest, headroom = size(found.free_bytes), size(found.largest_free_bytes), found.headroom_bytes
    more = f", and only {size(headroom)} more can be taken" if headroom else ""
    more += f", where it takes {size(found.growth_bytes)} at once" if headroom and found.growth_bytes else ""
    if found.code == "split_segments" and found.segments < 2:
        return (
            f"the free space is too small: {free} is free, the largest piece is "
            f"{largest}{more or ', and no more can be taken'}"
        )
    return {
        "fragmentation": (
            f"fragmentation: {free} is free, but live blocks cut it into pieces, and the largest is {largest}"
        ),
        "split_segments": f"free space is split between {block}s that never merge: {free} is free in "
        f"{counted(found.segments, block)}, the largest piece is {largest}{more}",
        "fitting_block": f"the cause does not show: a free block of {largest} was there, and nothing that can be seen "
        "kept it from this request",
        "oversize_block": (
            f"a free block of {largest} was there, but the allocator's settings keep it from splitting one so large"
        ),
        "device_had_room": f"a limit: the device had {size(headroom or 0)} free, enough for a new {block}. Look for a "
        "cap on the process's memory, or another process that held memory a moment earlier",
        "own_limit": f"a limit of the allocator's own: it has {free} free, the largest piece is {largest}, and it did "
        f"not ask the device, which had {size(headroom or 0)} more",
        "adjoining_addresses": f"the file cannot tell why. {largest} of adjoining addresses were free, but they may "
        f"span {block}s that never merge, belong to a bin, or have gone back to the device",
        "free_space_unknown": f"the file cannot tell why. Only {free} is known to be free: the data does not fit, a "
        "limit was reached, or the free space lies where the log never looked. "
        + ("Give --capacity to test the first" if headroom is None else "It would fit the device"),
    }[found.code]


def _kept_apart(found: KeptApart) -> str:
    theirs, ours = (hex(stream) if stream else "0" for stream in (found.stream, found.request_stream))
    return {
        "other_stream": f"it belongs to another stream ({theirs}), and the request is on stream {ours}",
        "private_pool": "it belongs to a private pool, such as a CUDA graph's",
        "other_size_class": "it serves another size class",
    }[found.code]


def _reproduction(found: Reproduction) -> str:
    where = (
        f"{found.resource}, the smallest that serves the log,"
        if found.size_inferred
        else f"{found.resource}, with a device of {size(found.capacity_bytes)},"
    )
    if found.code == "not_reproduced":
        return f"the failure does not reproduce: a replay on {where} grants the request"
    if found.code == "fails_earlier":
        return f"the failure does not reproduce: a replay on {where} fails earlier than the recording did"
    free = f", with {size(found.free_bytes or 0)} free and {size(found.largest_free_bytes or 0)} in the largest piece"
    return f"a replay on {where} reproduced the failure{free * found.size_inferred}"


def _problem(found: Problem) -> str:
    return {
        "own_allocator_unavailable": (
            f"the recording's own allocator, {found.resource}, could not be replayed: {found.reason}"
        ),
        "candidate_failed": f"{found.resource} failed: {found.reason}",
        "candidate_unsupported": f"{found.resource} was not tried: {found.reason}",
        "no_gpu_time": f"on the GPU, {found.resource} has no time: {found.reason or 'it is within the noise'}",
    }[found.code]
