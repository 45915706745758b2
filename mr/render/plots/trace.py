"""A trace: live bytes over time, and its histograms."""

from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.axes import Axes

from ...results.inspection import Distribution, Inspection
from ...units import format_bytes
from .style import BLUE, GREY, RED, Plot, bytes_axis, legend, panels

_MOST_FAILURES = 200


def inspection_plots(found: Inspection) -> Iterator[Plot]:
    if not found.operations or found.timeline is None:
        return
    source, line = f"{found.file} ({found.file_format})", found.timeline
    x = line.seconds or line.events
    figure, (panel,) = panels(1, "Live bytes over time", source, "Each point is the most in its stretch of the trace.")
    panel.step(x, line.live_bytes, where="post", color=BLUE, label="live", gid="series")
    if line.reserved_bytes:
        panel.step(x, line.reserved_bytes, where="post", color=GREY, label="reserved, as recorded", gid="series")
    for failure in found.failed_requests[-_MOST_FAILURES:]:
        at = float(np.interp(failure.event, line.events, x))
        panel.axvline(at, color=RED, linestyle="--", linewidth=1, label="failed request", gid="series")
    panel.set(xlabel="seconds" if line.seconds else "event", ylim=(0, None))
    bytes_axis(panel.yaxis, panel.get_ylim()[1])
    legend(figure)
    yield Plot("live_bytes", figure)

    if found.size_bytes is None:
        return
    figure, grid = panels(2 if found.lifetime_events else 1, "Sizes and lifetimes", source, size=(10, 3.2))
    _histogram(grid[0], found.size_bytes, "size, up to", format_bytes)
    if found.lifetime_events:
        _histogram(grid[1], found.lifetime_events, "lifetime in events, up to", "{:,}".format)
    yield Plot("histograms", figure)


def _histogram(panel: Axes, values: Distribution, title: str, show: Callable[[int], str]) -> None:
    bins = values.histogram
    panel.bar(range(len(bins)), [count for _, count in bins], color=BLUE)
    ticks = range(0, len(bins), len(bins) // 7 + 1)
    panel.set_xticks(ticks, [show(bins[tick][0]) for tick in ticks])
    panel.set(xlabel=title, ylabel="allocations")
