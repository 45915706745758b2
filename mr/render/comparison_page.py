"""A comparison, as a page."""

import re

from ..results.comparison import ASKED_FOR, PLACEMENT, CellChange, Comparison, MemoryChange
from ..results.labels import value_text
from ..units import counted, format_bytes
from .caveats import HARNESS_NOTES
from .page import MISSING, Heading, Number, Page, Text, duration, notes, table_of

_VERDICTS = {"no change seen": "unclear", "not comparable": "unlike"}


def comparison_page(comparison: Comparison) -> Page:
    page: Page = [*_verdict(comparison), Heading(f"Old: {comparison.old}"), Heading(f"New: {comparison.new}")]
    cells = comparison.cells
    axes = [
        name
        for name in dict.fromkeys(n for c in cells for n in c.params)
        if len({c.params.get(name) for c in cells}) > 1
    ]
    several_workloads = len({cell.workload for cell in cells}) > 1

    def identify(cell: CellChange) -> dict[str, str | Number]:
        values = " x ".join(value_text(name, cell.params[name]) for name in axes if name in cell.params)
        return {"Benchmark": cell.label if several_workloads else values, "Resource": cell.resource}

    if cells and not several_workloads:
        page.append(
            Text(f"Benchmarks: {cells[0].workload}, by {' x '.join(axes)}" if axes else f"Benchmark: {cells[0].label}")
        )
    # A gate on memory alone is often run with too short a budget for its times to mean anything.
    memory_only = comparison.fail_time is None and comparison.fail_memory is not None
    if not memory_only and (timed := [identify(cell) | _time(cell) for cell in cells if cell.time]):
        page += [Heading("Time per operation"), table_of(timed)]
    if sized := [identify(cell) | _memory(cell) for cell in cells if cell.memory or cell.old_status != cell.new_status]:
        page += [Heading("Memory"), table_of(sized)]
    page += [Text(f"Missing from the new results: {name}") for name in comparison.missing]
    page += [Text(f"Only in the new results: {name}") for name in comparison.added]
    page += [Text(f"Newly failing: {c.resource} on {c.label}", "strong") for c in cells if c.newly_failing]
    how = "is the ratio of slices that ran in turn" if comparison.paired else "allows for the machine's own speed"
    intervals = (
        f"a change with an interval {how}, so it can differ from new over old. "
        "The intervals hold together with 95% confidence; 'unclear' means that one includes zero"
    )
    harnesses = [HARNESS_NOTES.get(side.harness, "") for side in (comparison.old, comparison.new)]
    harnesses = [
        text.replace("these", "one side's") for text in harnesses if comparison.old.harness != comparison.new.harness
    ]
    found = [*comparison.warnings, *harnesses, intervals * any(c.time and c.time.interval for c in cells)]
    return page + notes([text for text in found if not (memory_only and re.search(r"\btimes?\b|interval", text))])


def _verdict(comparison: Comparison) -> Page:
    cells = comparison.cells
    if not comparison.passed:
        return [Text(f"FAILED: {c.resource} on {c.label}: {why}", "strong") for c in cells for why in c.gate_failures]
    untold = comparison.fail_time is not None and not any(cell.time and cell.time.interval for cell in cells)
    lines = ["The time gate cannot tell: no benchmark has enough repetitions with a usable time."] * untold
    if comparison.fail_memory is not None or (comparison.fail_time is not None and not untold):
        lines.append("No gate failed.")
    verdicts = [cell.time.verdict for cell in cells if cell.time and cell.time.interval]
    time = f"time is slower in {verdicts.count('slower')} and faster in {verdicts.count('faster')}, and " * bool(
        verdicts
    )
    changed = sum(any(each.change != 0 for each in cell.memory.values()) for cell in cells)
    summary = f"Of {counted(len(cells), 'benchmark')}, {time}memory changed in {changed}."
    return [Text(line, "strong") for line in lines or [summary]]


def _time(cell: CellChange) -> dict[str, str | Number]:
    time = cell.time
    assert time is not None
    return {
        "Old": duration(time.old_ns_per_op),
        "New": duration(time.new_ns_per_op),
        "Change": Number(f"{time.change:+.1%}", time.change),
        "Interval": Number("{:+.1%}..{:+.1%}".format(*time.interval) if time.interval else MISSING, None),
        "Verdict": _VERDICTS.get(time.verdict, time.verdict),
    }


def memory_change(figure: MemoryChange | None) -> Number:
    if figure is None or figure.change is None:
        return Number(MISSING if figure is None else f"+{format_bytes(figure.new_bytes)}", None)
    text = f"{figure.change:+,.0%}" if figure.change >= 1 else f"{100 * figure.change:+.3g}%"
    return Number(text if figure.change else "same", figure.change)


def _memory(cell: CellChange) -> dict[str, str | Number]:
    row: dict[str, str | Number] = {}
    for name, title in (ASKED_FOR | PLACEMENT).items():
        row[title.capitalize()] = memory_change(cell.memory.get(name))
    changed = cell.old_status != cell.new_status
    return row | {"Status": f"{cell.old_status} -> {cell.new_status}".replace("_", " ") if changed else ""}
