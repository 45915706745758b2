"""Two sets of results, cell by cell, and the gates on their differences."""

import math
from statistics import NormalDist
from typing import Literal

from ..errors import InputError
from ..units import format_bytes
from .base import Document, Environment, Model, Params
from .labels import cell_label, varying
from .model import Result, Results, Status
from .ratios import Ratio
from .significance import log_shift

FEWEST_REPETITIONS = 3
"""Below this, the spread between processes is too poorly known to test against."""
FALSE_ALARM_RATE = 0.05
"""For the whole comparison: it is divided among the cells."""
ASKED_FOR = {"peak_live_bytes": "peak live", "end_live_bytes": "live at the end"}
"""What is gated when the traces differ. Placement then shifts by luck, in either direction."""
PLACEMENT = {"high_water_bytes": "high water", "peak_reserved_bytes": "reserved"}
"""What is gated when they are the same."""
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
    change: float | None
    """Null for a rise from nothing."""
    gated: bool = True

    @classmethod
    def of(cls, old: int, new: int, gated: bool = True) -> "MemoryChange":
        return cls(old_bytes=old, new_bytes=new, change=new / old - 1 if old else None if new else 0, gated=gated)

    def exceeds(self, percent: float) -> bool:
        return self.gated and 100 * (self.new_bytes - self.old_bytes) > percent * self.old_bytes

    def __str__(self) -> str:
        change = "rose from nothing" if self.change is None else f"{self.change:+.1%}"
        return f"{change} ({format_bytes(self.new_bytes - self.old_bytes)} more)"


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
    paired: bool = False
    """The two sides were timed in turn, by --compare-to."""


def check_gates(*percents: float | None) -> None:
    for percent in percents:
        if percent is not None and not 0 <= percent < math.inf:
            raise InputError(f"a gate is a percentage of 0 or more, not {percent}")


def compare_results(old: Results, new: Results, fail_time: float | None, fail_memory: float | None) -> Comparison:
    check_gates(fail_time, fail_memory)
    paired = new.compared_to is not None and new.compared_to == old
    ratios = {ratio.key[1:]: ratio for ratio in new.ratios} if paired else {}
    if paired and fail_time is not None and not ratios and not any(map(_newly_failing, old, new)):
        raise InputError("cannot gate time: no benchmark has a usable time in both environments")
    pairs, missing, added = _match(old, new)
    names = varying([after for _, after in pairs] + added) + varying(old.results)

    def label(result: Result) -> str:
        return cell_label(result.workload, result.params, names)

    obstacles = [_time_obstacle(old.environment, new.environment, pair) for pair in pairs]
    releases = [_release_obstacle(old.environment, new.environment, pair) for pair in pairs]
    obstacles = [each or (None if paired else release) for each, release in zip(obstacles, releases, strict=True)]
    _refuse_unlike(pairs, obstacles, fail_time, fail_memory)
    tested = sum(_testable(pair) for pair, obstacle in zip(pairs, obstacles, strict=True) if not obstacle)
    cells = []
    for (before, after), obstacle in zip(pairs, obstacles, strict=True):
        time, memory = _time_change((before, after), tested, obstacle), _memory_changes(before, after)
        if time and not obstacle and after.key in ratios:
            time = _paired_change(time, ratios[after.key], len(ratios))
        failing = _newly_failing(before, after)
        failures = []
        if failing and (fail_time is not None or fail_memory is not None):
            failures.append(f"newly failing: {after.reason}")
        if fail_time is not None and time and time.verdict == "slower" and 100 * time.change > fail_time:
            failures.append(f"time {time.change:+.1%}")
        if fail_memory is not None and before.memory.exact and after.memory.exact:
            titles = ASKED_FOR | PLACEMENT
            failures += [f"{titles[name]} {each}" for name, each in memory.items() if each.exceeds(fail_memory)]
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
        warnings=_warnings(old, new, pairs, cells)
        + sorted({f"times are not comparable: {each}" for each in obstacles if each})
        + sorted({f"{each}; build=cpp has no such calls" for each in releases if each and paired}),
        paired=paired,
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


def _release_obstacle(old: Environment, new: Environment, pair: Pair) -> str | None:
    releases = [side.packages.get("rmm", "").split(".")[:2] for side in (old, new)]
    if old.device.simulated and releases[0] != releases[1] and any("python_build" in each.traits for each in pair):
        return (
            f"on the simulated device, times of RMM {' and '.join(map('.'.join, releases))} include CUDA calls that "
            "fail, whose cost differs between releases"
        )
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
    return _judged(before.rankable_ns, after.rankable_ns, shift, margin)


def _paired_change(time: TimeChange, ratio: Ratio, tested: int) -> TimeChange:
    alone, together = (NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / 2 / count) for count in (1, tested))
    return _judged(time.old_ns_per_op, time.new_ns_per_op, ratio.log.value, ratio.log.margin * together / alone)


def _judged(old_ns: float, new_ns: float, shift: float, margin: float) -> TimeChange:
    return TimeChange(
        old_ns_per_op=old_ns,
        new_ns_per_op=new_ns,
        change=math.expm1(shift),
        interval=(math.expm1(shift - margin), math.expm1(min(shift + margin, 100))),
        verdict="slower" if shift > margin else "faster" if -shift > margin else "no change seen",
    )


def _traces_differ(before: Result, after: Result) -> bool:
    return bool(before.trace_digest and after.trace_digest) and before.trace_digest != after.trace_digest


def _memory_changes(before: Result, after: Result) -> dict[str, MemoryChange]:
    differ, changes = _traces_differ(before, after), {}
    for name in [*ASKED_FOR] * differ + [*PLACEMENT] * (before.status == after.status):
        old, new = getattr(before.memory, name), getattr(after.memory, name)
        if None not in (old, new):
            changes[name] = MemoryChange.of(old, new, gated=(name in ASKED_FOR) == differ)
    return changes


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
    if any(_traces_differ(*pair) for pair in pairs):
        found.append(
            "the traces differ, so the memory gate is on what the program asks for, and placement is only shown"
        )
        if any(result.memory.end_live_bytes is None for pair in pairs for result in pair):
            found.append("one file is too old to have the bytes left live at the end, so a leak may pass")
    if any(not result.memory.exact for pair in pairs for result in pair):
        found.append("memory figures with several threads vary from run to run, and are not gated")
    if any(result.memory.high_water_depends_on_size for pair in pairs for result in pair):
        found.append("some high-water figures depend on the pool's size; `mrbench fit` gives what a trace needs")
    if untold := sum(cell.time is not None and cell.time.verdict == "cannot tell" for cell in cells):
        found.append(
            f"cannot tell whether time changed in {untold} of {len(cells)} benchmarks: that takes at least "
            f"{FEWEST_REPETITIONS} repetitions on each side. Measure both with --repetitions 8, or in one run "
            "with --compare-to"
        )
    elif not any(cell.time for cell in cells):
        found.append("no benchmark has a usable time on both sides")
    return found
