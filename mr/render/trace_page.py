"""What a trace holds, as a page."""

from ..results.inspection import Inspection
from ..units import counted, format_bytes, format_ns
from .page import Heading, Page, Row, Text, count, notes, size, table_of

_OUTCOMES = {
    "retried": "A retry succeeded.",
    "log_ends": "The log ends there: nothing was allocated afterwards.",
    "went_on": "It was not retried, and the program went on.",
}
_MOST_FAILURES = 5
_QUANTILES = {"Least": "min", "Median": "median", "p90": "p90", "p99": "p99", "Most": "max"}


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
    reserved = f", in {format_bytes(found.peak_reserved_bytes)} reserved" if found.peak_reserved_bytes else ""
    peak = f"Live memory peaks at {format_bytes(found.peak_live_bytes)} at event {found.peak_event}{reserved}."
    page.append(Text(peak if found.operations else "Nothing was allocated.", "plain" if failures else "strong"))
    device = "" if found.device is None else f", device {found.device}"
    counts = (
        (found.allocations, "allocation"),
        (found.frees, "free"),
        (found.streams, "stream"),
        (found.threads, "thread"),
    )
    facts = ", ".join(counted(*each) for each in counts) + f", over {format_ns(found.duration_ns or 0)}" * bool(
        found.duration_ns
    )
    page.append(Heading(f"{found.file} ({found.file_format}{device}): {facts}"))
    if sizes := found.size_bytes:
        lifetimes = found.lifetime_events
        rows: list[Row] = [
            {
                "": title,
                "Size": size(getattr(sizes, name)),
                "Lifetime (events)": count(getattr(lifetimes, name, None)),
            }
            for title, name in _QUANTILES.items()
        ]
        page.append(table_of(rows))
    return page + notes(found.warnings)
