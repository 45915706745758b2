"""What a trace holds, as a page."""

from ..results.holders import UNNAMED_SITES
from ..results.inspection import Inspection
from ..units import counted, format_bytes, format_ns
from .holders_page import holder_tables, site_text
from .page import Heading, Page, Row, Text, count, notes, size, table_of

_OUTCOMES = {
    "retried": "A retry succeeded.",
    "log_ends": "The log ends there: nothing was allocated afterwards.",
    "went_on": "It was not retried, and the program went on.",
}
_MOST_FAILURES, _MOST_HOLDERS = 5, 10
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
    page.append(Text(_answer(found), "plain" if failures else "strong"))
    for leak in found.leaks[:1]:
        others = f" So do {counted(len(found.leaks) - 1, 'other site')}." * (len(found.leaks) > 1)
        where = "Live memory" if leak.site == UNNAMED_SITES["no_stack"] else f"What {site_text(leak)} holds"
        page.append(
            Text(
                f"{where} rises by {format_bytes(leak.bytes_per_iteration)} per iteration, which may be a "
                f"leak.{others}",
                "strong",
            )
        )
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
    page.append(Heading(f"{found.file} ({found.file_format}{device})" + f": {facts}" * found.has_history))
    when = (
        "in the snapshot"
        if not found.has_history
        else f"after event {found.at}"
        if found.at.isdigit()
        else f"at the {found.at}"
    )
    page += (holders := holder_tables(found.holders, when, _MOST_HOLDERS)) + _leaks(found)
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
        page.append(table_of(rows, detail=bool(holders)))
    no_history = (
        "the snapshot has no history, so it shows one moment and cannot be replayed; `mrbench record` makes one "
        "that has"
    )
    no_stacks = (
        "the file has no stacks, so it cannot say which code holds the memory; `mrbench record --stacks` keeps them"
    )
    return page + notes(
        [no_history * (not found.has_history), *found.warnings, no_stacks * bool(found.holders and not holders)]
    )


def _answer(found: Inspection) -> str:
    reserved = f", in {format_bytes(found.peak_reserved_bytes)} reserved" if found.peak_reserved_bytes else ""
    if not found.has_history:
        return f"{format_bytes(found.peak_live_bytes)} is live in {counted(found.allocations, 'block')}{reserved}."
    if not found.operations:
        return "Nothing was allocated."
    peak = f"Live memory peaks at {format_bytes(found.peak_live_bytes)} at event {found.peak_event}{reserved}."
    moment = f"After event {found.at}" if found.at.isdigit() else f"At the {found.at}"
    return peak + f" {moment}, {format_bytes(found.live_bytes or 0)} is live." * (found.at != "peak")


def _leaks(found: Inspection) -> Page:
    if not (found.leaks and found.iterations):
        return []
    rows: list[Row] = [
        {
            "Site": site_text(each),
            "Per iteration": size(each.bytes_per_iteration),
            "At first": size(each.first_bytes),
            "At last": size(each.last_bytes),
        }
        for each in found.leaks
    ]
    title = f"Rising over {found.iterations.count:,} iterations, each taken to start at {found.iterations.marker}"
    return [
        Heading(title),
        table_of(rows[:_MOST_HOLDERS]),
        *([table_of(rest, detail=True)] if (rest := rows[_MOST_HOLDERS:]) else []),
    ]
