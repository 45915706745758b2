"""What a trace holds, as a page."""

from collections.abc import Callable

from ..results.inspection import Distribution, Inspection
from ..units import format_bytes, format_ns
from .page import Heading, Number, Page, Table, Text, count, notes, size, table_of

_OUTCOMES = {
    "retried": "A retry succeeded.",
    "log_ends": "The log ends there: nothing was allocated afterwards.",
    "went_on": "It was not retried, and the program went on.",
}
_MOST_FAILURES = 5


def inspection_page(found: Inspection) -> Page:
    page: Page = []
    failures = found.failed_requests
    shown = failures if len(failures) <= _MOST_FAILURES else [*failures[: _MOST_FAILURES - 1], failures[-1]]
    for failure in shown:
        where = ", ".join(filter(None, (failure.place, failure.site, f"before event {failure.event}")))
        page.append(
            Text(
                f"Failed request: {format_bytes(failure.size_bytes)} at {where}. {_OUTCOMES[failure.outcome]}", "strong"
            )
        )
    if failures:
        hidden = f"{len(failures) - len(shown):,} more are in --json. " if len(shown) < len(failures) else ""
        page.append(Text(f"{hidden}`mrbench explain` says why a request failed."))
    device = "" if found.device is None else f", device {found.device}"
    facts = {
        "Allocations": f"{found.allocations:,}",
        "Frees": f"{found.frees:,}",
        "Peak live": f"{format_bytes(found.peak_live_bytes)}, at event {found.peak_event}",
        "Peak reserved by PyTorch": found.peak_reserved_bytes and format_bytes(found.peak_reserved_bytes),
        "Streams": f"{found.streams:,}",
        "Threads": f"{found.threads:,}",
        "Duration": found.duration_ns and format_ns(found.duration_ns),
    }
    page += [Heading(f"{found.file} ({found.file_format}{device})")]
    page += [Text(f"{name}: {value}") for name, value in facts.items() if value]
    rows = [_spread("Size", found.size_bytes, size)]
    rows += [_spread("Lifetime, in events", found.lifetime_events, count)] if found.lifetime_events else []
    table: Table = table_of(rows)
    return [*page, table, *notes(found.warnings)]


def _spread(name: str, values: Distribution, show: Callable[[int], Number]) -> dict[str, str | Number]:
    figures = {"Least": values.min, "Median": values.median, "p90": values.p90, "p99": values.p99, "Most": values.max}
    return {"": name, **{title: show(value) for title, value in figures.items()}}
