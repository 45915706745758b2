"""Figures of time: along each axis of a sweep, cell by cell, as a speed-up, and across ranks."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ...results.labels import AXES, describe, value_text
from ..page import times
from .series import Mark, axes_of, grouped, paged, subtitle, time_caption
from .style import Plot, label, legend, log_axis, panels, short_ns

AXIS_TITLES = {"numallocs": "allocations", "maxsize": "maximum size (MiB)"}
_SWEPT = (*AXES[1:], "threads")
_SPREAD = "Bars: 95% interval, or the range of fewer than six passes."
_MOST_ROWS = 60


def _errors(marks: Sequence[Mark]) -> list[list[float]]:
    timings = [mark.result.time for mark in marks if mark.result.time]
    return [
        [min(max(t.ns_per_op - t.spread_per_op[0], 0), 0.99 * t.ns_per_op) for t in timings],
        [max(t.spread_per_op[1] - t.ns_per_op, 0) for t in timings],
    ]


def time_plots(marks: list[Mark]) -> Iterator[Plot]:
    timed = [mark for mark in marks if mark.result.rankable_ns]
    if not timed:
        return
    axes = axes_of(marks)
    swept = [name for name in axes if name in _SWEPT and all(name in mark.result.params for mark in marks)]
    for axis in swept:
        yield from _along(axis, axes, marks, timed)
    if not swept:
        yield _by_row("time", "Time an operation", marks, timed[:_MOST_ROWS])
    ranked = [mark for mark in timed if len(mark.result.ranks) > 1]
    for start in range(0, len(ranked), _MOST_ROWS):
        name = "ranks" + (f"_{start // _MOST_ROWS + 1}" if start else "")
        yield _by_row(name, "Time an operation on each rank", marks, ranked[start : start + _MOST_ROWS], ranks=True)


def _along(axis: str, axes: list[str], marks: list[Mark], timed: list[Mark]) -> Iterator[Plot]:
    others = [name for name in axes if name != axis]
    title = f"Time an operation against {AXIS_TITLES.get(axis, axis)}"
    scaling = "Wall time over all threads' operations: falling means that it scales." * (axis == "threads")
    for name, page in paged(f"time_vs_{axis}", grouped(timed, lambda mark: describe(mark.result.params, others))):
        caption = time_caption(marks, *filter(None, (_SPREAD, scaling)))
        figure, grid = panels(len(page), title, subtitle(marks, axes), caption, sharey=True)
        ticks = sorted({int(mark.result.params[axis]) for mark in marks})
        for panel, (heading, members) in zip(grid, page, strict=True):
            for series in grouped(members, lambda mark: mark.series).values():
                series.sort(key=lambda mark: mark.result.params[axis])
                x, y = ([int(m.result.params[axis]) for m in series], [m.result.rankable_ns or 0 for m in series])
                panel.plot(x, y, **series[0].style)
                panel.errorbar(x, y, _errors(series), fmt="none", ecolor=series[0].colour, capsize=2)
            panel.set(title=label(heading), xlabel=AXIS_TITLES.get(axis, axis), xscale="log")
            panel.set_xticks(ticks, [value_text(axis, tick) for tick in ticks])
            panel.set_xticks([], minor=True)
        log_axis(grid[0].yaxis, short_ns)
        figure.supylabel("net time an operation", fontsize=9)
        legend(figure)
        yield Plot(name, figure)


def row_panel(title: str, marks: list[Mark], rows: list[Mark], caption: str) -> Axes:
    """A panel with a row for each result."""
    axes = axes_of(marks)
    _, (panel,) = panels(1, title, subtitle(marks, axes), caption, size=(9, 0.8 + 0.28 * len(rows)))
    names = [", ".join(filter(None, (label(describe(m.result.params, axes)), m.series))) for m in rows]
    panel.set_yticks(range(len(rows)), names)
    panel.set_ylim(len(rows) - 0.4, -0.6)
    return panel


def _by_row(name: str, title: str, marks: list[Mark], rows: list[Mark], ranks: bool = False) -> Plot:
    first = "A dot a rank; the slowest is named." if ranks else _SPREAD
    panel = row_panel(title, marks, rows, time_caption(marks, first))
    for row, mark in enumerate(rows):
        value = mark.result.rankable_ns or 0
        if ranks:
            each = [rank.rankable_ns for rank in mark.result.ranks if rank.rankable_ns]
            panel.plot(each, [row] * len(each), "o-", color=mark.colour, markersize=4, linewidth=0.8)
        else:
            panel.errorbar([value], [row], xerr=_errors([mark]), fmt="o", color=mark.colour, capsize=3)
        text = f"rank {mark.result.rank}" if ranks else short_ns(value)
        panel.annotate(text, (value, row), (7, 3), textcoords="offset points", fontsize=8)
    panel.set_xlabel("net time an operation")
    panel.margins(x=0.15)
    log_axis(panel.xaxis, short_ns)
    return Plot(name, panel.figure.figure)


def speedup_plots(marks: list[Mark], baseline: str | None) -> Iterator[Plot]:
    """Ratios stay within one file: two files may differ in device or harness."""
    count = next((name for name in AXES[1:-1] if name in marks[0].result.params), None)
    if count is None or any(not {count, "maxsize"} <= mark.result.params.keys() for mark in marks):
        return
    axes = axes_of(marks)
    others = [name for name in axes if name not in (count, "maxsize")]

    def base_of(mark: Mark) -> str:
        timed = {m.result.resource for m in marks if m.source == mark.source and m.result.rankable_ns}
        return baseline or ("cuda" if "cuda" in timed else "pool")

    bases = {source: base_of(members[0]) for source, members in grouped(marks, lambda mark: mark.source).items()}
    base_ns = {
        (m.source, m.result.key[1:]): m.result.rankable_ns for m in marks if m.result.resource == bases[m.source]
    }
    ratios = {
        id(mark): base / mark.result.rankable_ns
        for mark in marks
        if mark.result.resource != bases[mark.source]
        and mark.result.rankable_ns
        and (base := base_ns.get((mark.source, mark.result.key[1:])))
    }
    groups = grouped(
        (mark for mark in marks if id(mark) in ratios),
        lambda m: ", ".join(
            filter(None, (f"{m.series} over {label(bases[m.source])}", describe(m.result.params, others)))
        ),
    )
    rows, columns = (sorted({int(mark.result.params[name]) for mark in marks}) for name in (count, "maxsize"))
    for name, page in paged("speedup", groups):
        reach = max(2, *(max(ratio, 1 / ratio) for ratio in ratios.values()))
        caption = time_caption(marks, "Blue is faster, red is slower.")
        size = (max(7, 4.6 * min(len(page), 3)), 2.6 * math.ceil(len(page) / (2 if len(page) == 4 else 3)))
        figure, grid = panels(len(page), "Speed-up", subtitle(marks, axes), caption, size=size)
        for panel, (heading, members) in zip(grid, page, strict=True):
            values = np.full((len(rows), len(columns)), np.nan)
            for mark in members:
                row, column = (
                    rows.index(int(mark.result.params[count])),
                    columns.index(int(mark.result.params["maxsize"])),
                )
                values[row, column] = ratio = ratios[id(mark)]
                dark = abs(math.log(ratio)) > 0.6 * math.log(reach)
                panel.text(column, row, times(ratio), ha="center", va="center", color="white" if dark else "black")
            panel.imshow(values, "RdBu", LogNorm(1 / reach, reach), aspect="auto", origin="lower")
            panel.set(title=heading, xlabel=AXIS_TITLES["maxsize"], ylabel=AXIS_TITLES.get(count, count))
            panel.set_xticks(range(len(columns)), map(str, columns))
            panel.set_yticks(range(len(rows)), [f"{row:,}" for row in rows])
            panel.grid(False)
        yield Plot(name, figure)
