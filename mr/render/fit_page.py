"""The answer of `fit`, as a page."""

from ..results.advice import Fit, ResourceFit, Sizes
from ..units import counted, exact_size, format_bytes, format_needed
from .advice_page import evidence, remaining_notes
from .page import Code, Heading, Number, Page, Row, Text, listing, needed, table_of

_MOST_GPUS = 3


def fit_page(fit: Fit) -> Page:
    fits = fit.resources or [fit]
    first = fits[0]
    laps = f", {fit.passes} passes" if fit.passes > 1 else ""
    releases = ", ".join(dict.fromkeys(each.release for each in fits if each.release))
    rows = [_row(each, each, "left out" if each.with_failed_requests else "") for each in fits if fit.peak_live_bytes]
    rows += [_row(each, each.with_failed_requests, "granted") for each in fits if each.with_failed_requests]
    page: Page = [
        Text(_answer(first, fit.margin), "strong"),
        *evidence(fit, first.what_if, fit.margin),
        Heading(
            f"{fit.trace}{laps}: {format_bytes(fit.peak_live_bytes)} live at the peak; simulated device"
            + f", {releases}" * bool(releases)
        ),
        table_of(rows, spare=("Overhead", "Evidence")),
    ]
    if first.gpus:
        fitting = listing(first.gpus[:_MOST_GPUS] + ["larger GPUs"] * (len(first.gpus) > _MOST_GPUS))
        page.append(Text(f"With {format_bytes(fit.context_bytes)} for the CUDA context, it fits {fitting}."))
    if first.confirm_command:
        page += [Text("To confirm the safe size:"), Code(first.confirm_command)]
    for each in fits[1:]:
        page += [Code(each.confirm_command, detail=True)] if each.confirm_command else []
    gaps = any(not r.passed and r.least_bytes > each.smallest_bytes for each in fits for r in each.ranges)
    more = [
        "some sizes between the smallest and the safe one fail, so use the safe size if it fits" * gaps,
        "proved means that no larger size fails, and sampled that none that was tried did",
        *(
            f"for {each.resource}, the smallest size{' found' * (not each.smallest_is_least)} is "
            f"{exact_size(each.smallest_bytes)} and the safe one {exact_size(each.safe_bytes)}, "
            f"from {counted(each.replays, 'replay')}"
            for each in fits
        ),
    ]
    return page + remaining_notes(fit, shown=["leave_room"] * bool(first.gpus), first=more[:1], more=more[1:])


def _answer(fit: ResourceFit, margin: float) -> str:
    granting = fit.with_failed_requests
    most = max(fit.safe_bytes, (granting or fit).safe_bytes)
    what = "a device" if fit.size_means == "device capacity" else "a size"
    text = f"{_name(fit)} needs {what} of {format_needed(most)}"
    if granting:
        text += f" to grant the failed request for {format_bytes(granting.request_bytes)} too"
    if margin and fit.recommended_bytes:
        text += f"; allow {format_needed(fit.recommended_bytes)}"
    ends = "; the recording ends at that failure, so the job may need more" if granting and granting.lower_bound else ""
    return f"{text}{ends}."


def _name(fit: ResourceFit) -> str:
    return f"{fit.resource.partition(':')[0]}, as recorded," if fit.as_recorded else fit.resource


def _row(fit: ResourceFit, sizes: Sizes, failed: str) -> Row:
    overhead = sizes.safe_bytes / max(fit.peak_live_bytes, 1) - 1
    return {
        "Resource": _name(fit).rstrip(",") + " (what-if)" * fit.what_if,
        "Failed requests": failed,
        "Smallest": needed(sizes.smallest_bytes),
        "Safe": needed(sizes.safe_bytes),
        "Overhead": Number(f"{overhead:.1%}" if failed != "granted" else "", overhead),
        "Evidence": sizes.safe_basis,
        "Smallest GPU": fit.gpus[0] if fit.gpus and failed != "left out" else "",
    }
