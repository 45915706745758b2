"""What a reader must know before trusting a table of results."""

from collections import defaultdict
from collections.abc import Sequence

from ..results.base import Environment
from ..results.fidelity import Fidelity
from ..results.labels import cell_label, varying
from ..results.model import Result, Results
from ..results.timing import speed_drift
from ..units import counted
from .page import listing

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
    events = "without what CUDA's calls cost" + ", but for the events of RMM's Python build" * bool(environment.driver)
    return f"no GPU was measured: the allocators are real, but times are host-side bookkeeping only, {events}"


def uses_python_build(results: Sequence[Result]) -> bool:
    return any("python_build" in result.traits and result.time for result in results)


def match_sentence(fidelity: Fidelity) -> str:
    error = fidelity.peak_error
    peak = (
        ""
        if error is None
        else ", peak reserved " + (f"{error:+.1%}" if abs(error) >= 0.0005 else "within 0.05%" if error else "exact")
    )
    verdict = "matches the recording" if fidelity.good else "is a poor match for the recording"
    addresses = f", {fidelity.addresses_matched:,} of {fidelity.addresses:,} addresses" * bool(fidelity.addresses)
    return f"a replay on {fidelity.resource} {verdict}:{(addresses + peak)[1:]}"


def _marks(results: Sequence[Result]) -> str:
    times = [result.time for result in results if result.time and result.status == "ok"]
    memory = [result.memory for result in results]
    meanings = {
        "~ is a noisy time": any(time.noisy for time in times),
        "† is from a single pass": any(len(time.samples_ns) == 1 for time in times),
        "'in noise' cannot be told from the baseline": any(time.within_noise for time in times),
        "'no time' would have been the simulated device's": any(r.status == "ok" and not r.time for r in results),
        "≥ is a lower bound": any(each.lower_bound for each in memory),
        "* depends on the pool's size (see `mrbench fit`)": any(map(depends_on_size, results)),
        "≈ varies with the threads' order, and ≤ is reached only if they peak together": any(
            not m.exact for m in memory
        ),
    }
    return "; ".join(text for text, holds in meanings.items() if holds)


def depends_on_size(result: Result) -> bool:
    return result.memory.high_water_depends_on_size and "on_demand" not in result.traits


def caveats(document: Results) -> list[str]:
    """The most important first."""
    results, environment = document.results, document.environment
    times = [result.time for result in results if result.time]
    drift = speed_drift(times)
    slow_build = uses_python_build(results) and environment.harness != "google-benchmark"
    unnamed_cpp = list({r.resource: None for r in results if "cpp_build" in r.traits and "build=" not in r.resource})
    paired = any(each.resource != each.baseline for each in document.ratios)
    conditions = {
        "the sweep did not finish; --resume continues it": not document.complete,
        device_caveat(environment): True,
        HARNESS_NOTES.get(environment.harness, ""): True,
        "; ".join(_own_notes(results)): True,
        _marks(results): True,
        (
            "a ratio is of time, from slices that ran in turn, so it is steadier than the two times; ± is its "
            "95% interval, for the machine as it was"
        ): paired,
        f"RMM's C++ build (build=cpp) was used for {listing(unnamed_cpp)}": bool(unnamed_cpp),
        "this is one cold pass, with no warm-up": bool(document.method and dict(document.method)["profile"]),
        "the estimate is worked out from a device profile and was not measured": any(r.estimate for r in results),
        "the drivers differ, so ratios between native and python rows are rough": len({t.driver for t in times}) > 1,
        "the pool and fixed-size blocks of RMM's Python build are several times slower than with build=cpp": slow_build,
        f"the machine's own speed differed by up to {drift:.1f}x between benchmarks, so a ratio below that may be "
        "drift; more --repetitions help": drift > _NOTABLE_DRIFT and not paired,
        "for less noise, raise --budget, add --repetitions, or quieten the machine": any(t.noisy for t in times),
        "a Python caller pays the call path on top of the net time": any(t.driver == "python" for t in times),
        "with several threads, time is the wall clock over all their operations": any(
            not r.memory.exact or "recorded_threads" in r.params for r in results
        ),
        "memory figures are of the recorded order, on one thread": any("recorded_threads" in r.params for r in results),
        "share of job is the allocator's time here over the recorded program's whole time": any(
            result.share_of_job for result in results
        ),
        "reserved is left out where it is only the size that the pool started with": any(map(only_preset, results)),
    }
    return [text for text, holds in conditions.items() if holds and text]


def only_preset(result: Result) -> bool:
    return result.memory.never_grew and "preset_size" in result.traits


def _own_notes(results: Sequence[Result]) -> list[str]:
    """A note that is not about every resource names those that it is about."""
    ran = [result for result in results if result.status != "unsupported"]
    resources: dict[str, dict[str, None]] = defaultdict(dict)
    for result in ran:
        for note in result.notes:
            if not note.startswith("no time"):  # the table's marks say so
                resources[note][result.resource] = None
    everyone = {result.resource for result in ran}
    return [
        note if len(names) == len(everyone) else f"for {listing(list(names))}, {note}"
        for note, names in resources.items()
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
        f"{resource} on "
        f"{'; '.join(labels) if len(labels) <= _MOST_NAMED_CELLS else counted(len(labels), 'benchmark')}: "
        f"{status}: {reason}."
        for (resource, status, reason), labels in cells.items()
    ]
