"""Two sets of results, cell by cell, and the gates on their differences."""

import math
from typing import Literal

from ..errors import InputError
from ..units import format_bytes
from .base import Document, Environment, Model
from .labels import cell_label, varying
from .model import Params, Result, Results, Status
from .significance import log_shift

FEWEST_REPETITIONS = 3
"""Below this, the spread between processes is too poorly known to test against."""
FALSE_ALARM_RATE = 0.05
"""For the whole comparison: it is divided among the cells."""
GATED_MEMORY = {"high_water_bytes": "high water", "peak_reserved_bytes": "reserved"}
Pair = tuple[Result, Result]


class TimeChange(Model):
    old_ns_per_op: float
    new_ns_per_op: float
    change: float
    """0.25 is 25% slower. With an interval, it is at equal machine speed, and may differ from new over old."""
    interval: tuple[float, float] | None
    verdict: Literal["slower", "faster", "no change seen", "cannot tell", "not comparable"]


class MemoryChange(Model):
    old_bytes: int
    new_bytes: int
    change: float


class CellChange(Model):
    resource: str
    workload: str
    params: Params
    label: str
    old_status: Status
    new_status: Status
    time: TimeChange | None
    memory: dict[str, MemoryChange]
    newly_failing: bool
    gate_failures: list[str]


class Comparison(Document):
    kind: Literal["comparison"] = "comparison"
    old: Environment
    new: Environment
    fail_time: float | None
    fail_memory: float | None
    passed: bool
    cells: list[CellChange]
    missing: list[str]
    added: list[str]
    warnings: list[str]


def compare_results(old: Results, new: Results, fail_time: float | None, fail_memory: float | None) -> Comparison:
    for percent in (fail_time, fail_memory):
        if percent is not None and not 0 <= percent < math.inf:
            raise InputError(f"a gate is a percentage of 0 or more, not {percent}")
    pairs, missing, added = _match(old, new)
    names = varying([after for _, after in pairs] + added) + varying(old.results)

    def label(result: Result) -> str:
        return cell_label(result.workload, result.params, names)

    obstacles = [_time_obstacle(old.environment, new.environment, pair) for pair in pairs]
    _refuse_unlike(pairs, obstacles, fail_time, fail_memory)
    tested = sum(_testable(pair) for pair, obstacle in zip(pairs, obstacles, strict=True) if not obstacle)
    cells = []
    for (before, after), obstacle in zip(pairs, obstacles, strict=True):
        time, memory = _time_change((before, after), tested, obstacle), _memory_changes(before, after)
        failing = _newly_failing(before, after)
        failures = []
        if failing and (fail_time is not None or fail_memory is not None):
            failures.append(f"newly failing: {after.reason}")
        if fail_time is not None and time and time.verdict == "slower" and 100 * time.change > fail_time:
            failures.append(f"time {time.change:+.1%}")
        if fail_memory is not None and before.memory.exact and after.memory.exact:
            failures += [
                f"{GATED_MEMORY[name]} {each.change:+.1%} ({format_bytes(each.new_bytes - each.old_bytes)} more)"
                for name, each in memory.items()
                if 100 * (each.new_bytes - each.old_bytes) > fail_memory * each.old_bytes
            ]
        cells.append(
            CellChange(
                **after.model_dump(include={"resource", "workload", "params"}),
                label=label(after),
                old_status=before.status,
                new_status=after.status,
                time=time,
                memory=memory,
                newly_failing=failing,
                gate_failures=failures,
            )
        )
    return Comparison(
        old=old.environment,
        new=new.environment,
        fail_time=fail_time,
        fail_memory=fail_memory,
        passed=not any(cell.gate_failures for cell in cells),
        cells=cells,
        missing=[f"{result.resource} on {label(result)}" for result in missing],
        added=[f"{result.resource} on {label(result)}" for result in added],
        warnings=_warnings(old, new, pairs, cells) + sorted({f"times are not comparable: {o}" for o in obstacles if o}),
    )


def _match(old: Results, new: Results) -> tuple[list[Pair], list[Result], list[Result]]:
    """Equal cells first; then cells that differ only in usage cap, or in the name of each side's one trace."""
    one_trace = all(len({r.params.get("file") for r in side if r.workload == "trace"}) == 1 for side in (old, new))
    pairs, missing, added = [], list(old), list(new)
    for ignored in ((), ("max_usage", "file") if one_trace else ("max_usage",)):

        def key(result: Result, ignored: tuple[str, ...] = ignored) -> tuple[object, ...]:
            return (result.resource, result.workload, *sorted(p for p in result.params.items() if p[0] not in ignored))

        waiting = {key(result): result for result in reversed(added)}
        pairs += [(before, waiting.pop(key(before))) for before in missing if key(before) in waiting]
        matched = {id(result) for pair in pairs for result in pair}
        missing, added = ([r for r in side if id(r) not in matched] for side in (missing, added))
    return pairs, missing, added


def _caps_differ(pair: Pair) -> bool:
    return pair[0].params.get("max_usage") != pair[1].params.get("max_usage")


def _time_obstacle(old: Environment, new: Environment, pair: Pair) -> str | None:
    before, after = pair
    if old.harness != new.harness:
        return f"they come from different harnesses ({old.harness} and {new.harness})"
    if old.device.kind != new.device.kind:
        return "one side is the simulated device and the other a GPU"
    if _caps_differ(pair):
        return "the usage caps differ"
    if ("cpp_build" in before.traits) != ("cpp_build" in after.traits):
        return "one side is RMM's Python build and the other its C++ build"
    if before.time and after.time and before.time.driver != after.time.driver:
        return f"the drivers differ ({before.time.driver} and {after.time.driver})"
    return None


def _refuse_unlike(pairs: list[Pair], obstacles: list[str | None], time: float | None, memory: float | None) -> None:
    if time is None and memory is None:
        return
    if not pairs:
        raise InputError("the two files have no benchmark in common, so there is nothing to gate")
    if any(map(_caps_differ, pairs)):
        raise InputError("cannot gate benchmarks with different usage caps: measure both with the same --max-usage")
    if time is not None and (obstacle := next(filter(None, obstacles), None)):
        raise InputError(f"cannot gate time: {obstacle}. Leave out --fail-time to see them side by side")
    if memory is not None and not any(
        all(r.memory.peak_live_bytes and r.memory.exact for r in p) or _newly_failing(*p) for p in pairs
    ):
        raise InputError("cannot gate memory: no common benchmark has exact memory figures, which need one thread")


def _testable(pair: Pair) -> bool:
    return all(
        r.rankable_ns and r.time and len(m := r.time.repetition_medians_ns) >= FEWEST_REPETITIONS and min(m) > 0
        for r in pair
    )


def _time_change(pair: Pair, tested: int, obstacle: str | None) -> TimeChange | None:
    before, after = pair
    if not (before.time and after.time and before.rankable_ns and after.rankable_ns):
        return None
    if obstacle or not _testable(pair):
        return TimeChange(
            old_ns_per_op=before.rankable_ns,
            new_ns_per_op=after.rankable_ns,
            change=after.rankable_ns / before.rankable_ns - 1,
            interval=None,
            verdict="not comparable" if obstacle else "cannot tell",
        )
    shift, margin = log_shift(before.time, after.time, FALSE_ALARM_RATE / tested)
    return TimeChange(
        old_ns_per_op=before.rankable_ns,
        new_ns_per_op=after.rankable_ns,
        change=math.expm1(shift),
        interval=(math.expm1(shift - margin), math.expm1(min(shift + margin, 100))),
        verdict="slower" if shift > margin else "faster" if -shift > margin else "no change seen",
    )


def _memory_changes(before: Result, after: Result) -> dict[str, MemoryChange]:
    figures = {name: (getattr(before.memory, name), getattr(after.memory, name)) for name in GATED_MEMORY}
    return {
        name: MemoryChange(old_bytes=old, new_bytes=new, change=new / old - 1)
        for name, (old, new) in figures.items()
        if old and new and before.status == after.status
    }


def _newly_failing(before: Result, after: Result) -> bool:
    if before.status == after.status == "out_of_memory":
        return (after.memory.failed_allocations or 0) > (before.memory.failed_allocations or 0)
    return before.status in ("ok", "out_of_memory") and after.status not in ("ok", before.status)


def _warnings(old: Results, new: Results, pairs: list[Pair], cells: list[CellChange]) -> list[str]:
    found = []
    if differences := old.environment.differences(new.environment):
        found.append(f"the environments differ ({'; '.join(differences)})")
    if not (old.complete and new.complete):
        found.append("one of the sweeps did not finish")
    if any(a.trace_digest and b.trace_digest and a.trace_digest != b.trace_digest for a, b in pairs):
        found.append("the traces differ, so a change may come from the program and not the allocator")
    if any(not result.memory.exact for pair in pairs for result in pair):
        found.append("memory figures with several threads vary from run to run, and are not gated")
    if any(result.memory.high_water_depends_on_size for pair in pairs for result in pair):
        found.append("some high-water figures depend on the pool's size; `mrbench fit` gives what a trace needs")
    if untold := sum(cell.time is not None and cell.time.verdict == "cannot tell" for cell in cells):
        found.append(
            f"cannot tell whether time changed in {untold} of {len(cells)} benchmarks: that takes at least "
            f"{FEWEST_REPETITIONS} repetitions on each side. Measure both with --repetitions 8"
        )
    elif not any(cell.time for cell in cells):
        found.append("no benchmark has a usable time on both sides")
    return found
