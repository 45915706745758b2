"""What a reader must know before trusting a table of results."""

from collections import defaultdict
from collections.abc import Sequence

from ..results.base import Environment
from ..results.labels import cell_label, varying
from ..results.model import Result, Results
from ..results.timing import speed_drift
from ..units import counted

_MOST_NAMED_CELLS = 3
_NOTABLE_DRIFT = 1.25
HARNESS_NOTES = {
    "google-benchmark": "these times are from RMM's C++ benchmark: they include its random draws and use librmm's "
    "faster pool, so they are not comparable with mrbench's",
    "pytest-benchmark": "these times were taken inside pytest-benchmark, in one process",
}


def device_caveat(environment: Environment) -> str:
    if not environment.device.simulated:
        return HARNESS_NOTES.get(environment.harness, "")
    events = "with this machine's CUDA event calls" if environment.driver else "without CUDA's event calls"
    return (
        "no GPU was measured. On the simulated device the allocators are RMM's own, so placement, memory and "
        f"out-of-memory are real for one stream. Times are host-side bookkeeping only, {events}"
    )


def uses_python_pool(results: Sequence[Result]) -> bool:
    return any(result.kind in ("pool", "binning") and result.time for result in results)


def caveats(document: Results) -> list[str]:
    results, environment = document.results, document.environment
    times = [result.time for result in results if result.time]
    memory = [result.memory for result in results]
    profiled = bool(document.method and document.method.profile)
    drift = speed_drift(times)
    conditions = {
        "the sweep did not finish; --resume continues it": not document.complete,
        device_caveat(environment): True,
        HARNESS_NOTES.get(environment.harness, ""): True,
        "pool times are those of RMM's Python build, which is several times slower than the same pool in "
        "librmm. Binning sends requests above its largest bin to that pool": uses_python_pool(results)
        and environment.harness != "google-benchmark",
        f"the machine's own speed differed by up to {drift:.1f}x between cells, so a ratio below that may be drift; "
        "more --repetitions help": drift > _NOTABLE_DRIFT,
        "fixed_size, and bins with blocks=, are built by RMM's Python wheel too, and slowed in the same way": any(
            r.time and (r.kind == "fixed_size" or "blocks=" in r.resource) for r in results
        ),
        "this is one cold pass, with no warm-up": profiled,
        "~ marks a noisy time: raise --budget, add --repetitions, or quieten the machine": any(t.noisy for t in times),
        "'in noise' cannot be told from the baseline, and enters no ratio; a longer trace may resolve it": any(
            time.within_noise for time in times
        ),
        "the drivers differ, so ratios between native and python rows are rough": len({t.driver for t in times}) > 1,
        "a Python caller pays the call path on top of the net time": any(t.driver == "python" for t in times),
        "≥ is a lower bound: the driver rounds requests up": any(m.lower_bound for m in memory),
        "* depends on the pool's size and is not what the trace needs; `mrbench fit` finds that": any(
            m.high_water_depends_on_size for m in memory
        ),
        "with several threads, time is the wall clock over all their operations, memory (≈) is inexact, and "
        "peak live (≤) is reached only if they all peak together": any(not m.exact for m in memory),
        "the estimate is worked out from a device profile and was not measured": any(r.estimate for r in results),
        "share of job is the allocator's time here over the recorded program's whole time": any(
            result.share_of_job for result in results
        ),
        "every cell that ran passed --verify": any(r.verified for r in results)
        and all(result.status != "error" for result in results),
    }
    return [text for text, holds in conditions.items() if holds and text] + _own_notes(results)


def _own_notes(results: Sequence[Result]) -> list[str]:
    """A note that is not about every resource names those that it is about."""
    resources: dict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        for note in result.notes:
            resources[note][result.resource] = None
    everyone = {result.resource for result in results}
    return [
        note if len(names) == len(everyone) else f"for {', '.join(names)}, {note}" for note, names in resources.items()
    ]


def problems(results: Sequence[Result]) -> list[str]:
    """A sentence for each distinct reason that a resource did not complete a cell."""
    names = varying(results)
    cells: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for result in results:
        if result.status != "ok":
            rank = f"rank {result.rank}: " if len(result.ranks) > 1 else ""
            key = result.resource, result.status.replace("_", " "), f"{rank}{result.reason}"
            cells[key].append(cell_label(result.workload, result.params, names))
    return [
        f"{resource} on {'; '.join(labels) if len(labels) <= _MOST_NAMED_CELLS else counted(len(labels), 'cell')}: "
        f"{status}: {reason}."
        for (resource, status, reason), labels in cells.items()
    ]
