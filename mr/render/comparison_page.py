"""A comparison, as a page."""

from ..results.comparison import GATED_MEMORY, CellChange, Comparison
from ..results.labels import value_text
from .caveats import HARNESS_NOTES
from .page import MISSING, Heading, Number, Page, Text, duration, notes, table_of

_VERDICTS = {"no change seen": "unclear", "not comparable": "unlike"}


def comparison_page(comparison: Comparison) -> Page:
    page: Page = [Heading(f"Old: {comparison.old}"), Heading(f"New: {comparison.new}")]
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
    if timed := [identify(cell) | _time(cell) for cell in cells if cell.time]:
        page += [Heading("Time per operation"), table_of(timed)]
    if sized := [identify(cell) | _memory(cell) for cell in cells if cell.memory or cell.old_status != cell.new_status]:
        page += [Heading("Memory"), table_of(sized)]
    page += [Text(f"Missing from the new results: {name}") for name in comparison.missing]
    page += [Text(f"Only in the new results: {name}") for name in comparison.added]
    page += [Text(f"Newly failing: {c.resource} on {c.label}", "strong") for c in cells if c.newly_failing]
    for cell in cells:
        page += [Text(f"FAILED: {cell.resource} on {cell.label}: {why}", "strong") for why in cell.gate_failures]
    untold = comparison.fail_time is not None and not any(cell.time and cell.time.interval for cell in cells)
    if untold:
        page.append(
            Text("The time gate cannot tell: no benchmark has enough repetitions with a usable time.", "strong")
        )
    if comparison.passed and (comparison.fail_memory is not None or (comparison.fail_time is not None and not untold)):
        page.append(Text("No gate failed.", "strong"))
    intervals = (
        "a change with an interval allows for the machine's own speed, so it can differ from new over old. "
        "The intervals hold together with 95% confidence; 'unclear' means that one includes zero"
    )
    harnesses = [HARNESS_NOTES.get(side.harness, "") for side in (comparison.old, comparison.new)]
    harnesses = [
        text.replace("these", "one side's") for text in harnesses if comparison.old.harness != comparison.new.harness
    ]
    return page + notes([*comparison.warnings, *harnesses, intervals * any(c.time and c.time.interval for c in cells)])


def _time(cell: CellChange) -> dict[str, str | Number]:
    time = cell.time
    assert time is not None
    return {
        "Old": duration(time.old_ns_per_op),
        "New": duration(time.new_ns_per_op),
        "Change": Number(f"{time.change:+.1%}", time.change),
        "Interval": Number("{:+.0%}..{:+.0%}".format(*time.interval) if time.interval else MISSING, None),
        "Verdict": _VERDICTS.get(time.verdict, time.verdict),
    }


def _memory(cell: CellChange) -> dict[str, str | Number]:
    row: dict[str, str | Number] = {}
    for name, title in GATED_MEMORY.items():
        figure = cell.memory.get(name)
        change = MISSING if figure is None else "same" if not figure.change else f"{100 * figure.change:+.3g}%"
        row[title.capitalize()] = Number(change, figure.change if figure else None)
    changed = cell.old_status != cell.new_status
    return row | {"Status": f"{cell.old_status} -> {cell.new_status}".replace("_", " ") if changed else ""}
