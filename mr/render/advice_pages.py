"""The answers of `fit`, `explain` and `tune`, as pages."""

from ..results.advice import Blocker, Candidate, Explanation, Fit, Gain, Sizes, Tuning
from ..units import counted, exact_size, format_bytes, format_ns, parse_size
from .caveats import device_caveat
from .page import Code, Heading, Number, Page, Text, count, duration, notes, size, table_of, times


def fit_page(fit: Fit) -> Page:
    def row(name: str, value: int, basis: str) -> dict[str, str | Number]:
        ratio = value / fit.peak_live_bytes
        return {
            "": name,
            "Size": size(value),
            "Exactly": Number(exact_size(value), value),
            "Over live": Number(times(ratio), ratio),
            "Basis": basis,
        }

    def rows(sizes: Sizes) -> list[dict[str, str | Number]]:
        safe = "proved: no larger size fails" if sizes.safe_basis == "proved" else "sampled: no larger size tried fails"
        return [
            row(
                "Smallest",
                sizes.smallest_bytes,
                "the least that passes" if sizes.smallest_is_least else "the least found",
            ),
            row("Safe", sizes.safe_bytes, safe),
        ]

    laps = f", {fit.passes} passes with leftovers kept" if fit.passes > 1 else ""
    page: Page = [
        Heading(f"{fit.size_means.capitalize()} for {fit.resource} on {fit.trace}{laps}"),
        Text(f"From {counted(fit.replays, 'replay')} on the simulated device, RMM {fit.environment.packages['rmm']}."),
        table_of([row("Peak live", fit.peak_live_bytes, ""), *rows(fit)]),
    ]
    if any(not each.passed and each.least_bytes > fit.smallest_bytes for each in fit.ranges):
        page.append(Text("Some sizes between the two fail, so use the safe size if it fits.", "strong"))
    if granting := fit.with_failed_requests:
        page += [
            Heading(f"To grant what failed in the recording too (up to {format_bytes(granting.request_bytes)})"),
            table_of(rows(granting)),
        ]
        if granting.lower_bound:
            page.append(
                Text("This is a lower bound: the log ends at the failure, and the job may need more.", "strong")
            )
    if fit.confirm_command:
        page += [Text("Confirm the safe size on a GPU:"), Code(fit.confirm_command)]
    return page + notes(fit.notes)


def explanation_page(found: Explanation) -> Page:
    where = ", ".join(filter(None, (f"event {found.event}", found.place, found.site)))
    outcome = "failed" if found.failed else "was granted"
    how = "as recorded" if found.source == "recording" else f"replayed on the {found.environment.device}"
    page: Page = [Heading(f"{found.trace}, with {found.allocator}, {how}")]
    if found.what_if:
        page.append(Text("This is a what-if: the trace was recorded with another library's allocator.", "strong"))
    if found.reproduced is not None:
        page.append(
            Text(f"The replay {'reproduced' if found.reproduced else 'did not reproduce'} the recorded failure.")
        )
    if found.event is not None:
        page.append(Text(f"A request for {format_bytes(found.request_bytes)} {outcome} at {where}."))
    if found.failed:
        page.append(Text(found.summary, "strong"))
    if found.event is not None:
        figures: dict[str, str | Number] = {
            "Request": size(found.request_bytes),
            "Live": size(found.live_bytes),
            "Reserved": size(found.reserved_bytes),
            "Free": size(found.free_bytes),
            "Of that, in bins": size(found.parked_bytes),
            "Largest free block": size(found.largest_free_bytes),
        }
        page.append(table_of([figures]))
    if found.blockers:
        proof = "replayed" if found.source == "replay" else "judged from the addresses"
        page += [
            Heading(f"Freeing these first lets it pass ({proof})"),
            table_of([_blocker(b) for b in found.blockers]),
        ]
    elif found.failed and found.event is not None and found.verdict != "unknown":
        page.append(Text("No small set of live allocations was found whose absence lets it pass."))
    if found.remedy:
        page += [
            Text("This change was replayed, and the whole trace passes:", "strong"),
            Code(f"-r {found.remedy.spec}"),
            Code(found.remedy.code),
        ]
    elif found.failed and found.source == "replay":
        page.append(Text("No change of resource or size was found that passes on this device.", "strong"))
    return page + notes(found.notes)


def _blocker(blocker: Blocker) -> dict[str, str | Number]:
    return {
        "Size": size(blocker.size_bytes),
        "Made at event": Number(str(blocker.event), blocker.event),
        "Age in events": count(blocker.age_events),
        "Age": duration(blocker.age_ns),
        "In the file": blocker.place or "",
        "Code": blocker.site or "",
    }


def tuning_page(tuning: Tuning) -> Page:
    best, gpu = tuning.best, tuning.confirmed_on
    time = best.gpu_ns_per_op or best.ns_per_op
    cost = f"It needs {format_bytes(best.memory_bytes)}" + (
        f" and takes {format_ns(time)} an operation" if time else ""
    )
    where = f"confirmed on {gpu.device}" if gpu else f"on the {tuning.environment.device}"
    bound: dict[str, str | Number] = _candidate(
        Candidate(spec="cuda (lower bound)", code="", memory_bytes=tuning.lower_bound_bytes)
    )
    safe = "the safe size that `fit` finds (the smallest, if only that fits)"
    memory = "the smallest size that `fit` finds" if tuning.objective == "memory" else safe
    return [
        Heading(
            f"Best for {tuning.objective} on {tuning.trace}, {where}, with RMM {tuning.environment.packages['rmm']}"
        ),
        Code(best.spec),
        Text(f"{cost}. {' '.join(_gain(gain, tuning) for gain in tuning.gains)}", "strong"),
        table_of([*map(_candidate, tuning.candidates), bound]),
        Text("To use it:"),
        Code(best.code),
        *notes(
            [
                *tuning.notes,
                "each on the front is clearly faster than all there that need no more memory and device calls",
                "host times are scaled to the machine's typical speed during the search",
                f"memory is {memory}, also for the defaults, or what a growing pool reserved",
                "" if gpu else device_caveat(tuning.environment),
                "pool times are those of RMM's Python build; librmm's pool is several times faster",
                "leave room beside it: the CUDA context and other libraries need device memory too",
            ]
        ),
    ]


def _gain(gain: Gain, tuning: Tuning) -> str:
    other = f"the default {gain.over}"
    if gain.ratio is None:
        return f"There is no time to compare for {other}."
    if gain.within_noise:
        return f"Its time is within the noise of {other}'s."
    if tuning.objective == "time":
        return f"That is {times(gain.ratio)} as fast as {other}."
    if gain.ratio == 1:
        return f"That is the same memory as {other} needs."
    return f"That is {100 * abs(1 - 1 / gain.ratio):.3g}% {'less' if gain.ratio > 1 else 'more'} than {other} needs."


def _candidate(candidate: Candidate) -> dict[str, str | Number]:
    return {
        "Candidate": candidate_name(candidate),
        "Memory": size(candidate.memory_bytes),
        "Host time an op": Number("OOM", None) if candidate.problem else duration(candidate.ns_per_op),
        "GPU time an op": duration(candidate.gpu_ns_per_op),
        "Device calls": count(candidate.device_calls),
        "Front": "yes" * candidate.on_front,
    }


def candidate_name(candidate: Candidate) -> str:
    """Short enough for a table: the size has a column of its own."""
    kind, _, text = candidate.spec.partition(":")
    options = dict(pair.split("=") for pair in text.split(",") if pair)
    if "bins" in options:
        bins = options["bins"].split("+")
        return f"{kind}, {counted(len(bins), 'bin')} up to {format_bytes(parse_size(bins[-1]))}"
    if "min_exp" in options:
        return f"{kind}, 2^{options['min_exp']} to 2^{options['max_exp']}"
    if "initial" in options:
        return (
            f"{kind}, {'fixed' if kind == 'pool' else 'default bins'}"
            if "max" in options
            else f"{kind}, growing from {'0' if options['initial'] == '0' else 'the peak'}"
        )
    return f"{kind} (default)" if candidate.default else kind
