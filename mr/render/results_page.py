"""The results of `run` and `replay`, as a page."""

from collections.abc import Callable, Sequence
from string import ascii_lowercase

from ..results.labels import AXES, describe, grouped, unusual, value_text, varying
from ..results.model import Result, Results
from ..results.phases import Figure, Phase
from .caveats import caveats, problems
from .findings import findings, percent
from .page import MISSING, Heading, Number, Page, Table, Text, count, duration, notes, size, table_of

Row = dict[str, str | Number]
_SHORT_NAMES = {"numallocs": "Allocs", "maxsize": "Max MiB", "max_usage": "Cap"}
_STATUS_WORDS = {"out_of_memory": "OOM", "unsupported": "n/a", "error": "error"}
_LONGEST_NAME = 12


def results_page(document: Results, *, short_names: bool = False, with_findings: bool = True) -> Page:
    """With `short_names`, long specs are lettered, so that the table fits 80 columns."""
    results = document.results
    names = _names(results) if short_names else {result.resource: result.resource for result in results}
    page: Page = [Heading(f"Device: {document.environment}")]
    for workload, group in grouped(results, lambda result: result.workload).items():
        axes = varying(group)
        constant = [name for name in (*AXES, "max_usage", *unusual(group[0].params)) if name not in axes]
        details = describe(group[0].params, dict.fromkeys(constant))
        page.append(Heading(f"{workload}: {details}" if details else workload))

        def identify(result: Result, axes: list[str] = axes) -> Row:
            return {
                **{_SHORT_NAMES.get(a, a.capitalize()): _param(a, result) for a in axes},
                "Resource": names[result.resource],
            }

        page += _tables(group, identify, detailed=len(results) == 1 or not short_names)
    page += [Text(f"{short} is {full}") for full, short in names.items() if short != full]
    if with_findings:
        page += [Text(text, "strong") for text in problems(results)] + [Text(text) for text in findings(document)]
    return page + notes(caveats(document))


def _names(results: Sequence[Result]) -> dict[str, str]:
    specs = list(dict.fromkeys(result.resource for result in results))
    long = [spec for spec in specs if len(spec) > _LONGEST_NAME]
    letters = {spec: ascii_lowercase[i] if i < len(ascii_lowercase) else str(i) for i, spec in enumerate(long)}
    return {spec: f"{spec.partition(':')[0][:10]}({letters[spec]})" if spec in letters else spec for spec in specs}


def _param(name: str, result: Result) -> str | Number:
    value = result.params.get(name, "")
    return Number(value_text(name, value), value) if type(value) is int else str(value)


def _tables(group: list[Result], identify: Callable[[Result], Row], detailed: bool) -> Page:
    main = [identify(result) | _time(result) | _memory(result) for result in group]
    page: Page = [table_of(main, spare=("Taken from pool", "±", "Peak live"))]
    if extras := [identify(result) | row for result in group if not _is_blank(row := _extras(result, detailed))]:
        page.append(table_of(extras, spare=("Passes",)))
    if calls := [identify(result) | row for result in group for row in _latency(result)]:
        page += [Heading("One call, net of the clock and the call path"), table_of(calls)]
    if ranks := [identify(result) | _ranks(result) for result in group if result.ranks]:
        page += [Heading("Across ranks (the table above is of the slowest)"), table_of(ranks)]
    return page


def _is_blank(row: Row) -> bool:
    return not table_of([row]).columns


def _time(result: Result) -> Row:
    time = result.time
    if result.status != "ok" or time is None or time.within_noise:
        word = _STATUS_WORDS.get(result.status, "in noise" if time else "no time")
        return {"Time an op": Number(word, None), "±": Number("", None)}
    low, high = time.spread_per_op
    spread = (high - low) / 2 / time.ns_per_op if time.interval_ns else None
    return {
        "Time an op": Number("~" * time.noisy + duration(time.ns_per_op).text, time.ns_per_op),
        "±": Number("" if spread is None else f"{spread:.0%}" if spread >= 0.01 else "<1%", spread),
    }


def _memory(result: Result) -> Row:
    memory = result.memory
    about = "≥" if memory.lower_bound else "" if memory.exact else "≈"
    return {
        "Peak live": size(memory.peak_live_bytes, "" if memory.exact else "≤"),
        "Reserved": size(memory.peak_reserved_bytes, about),
        "High water": size(memory.high_water_bytes, "*" * memory.high_water_depends_on_size or about),
        "Taken from pool": size(memory.peak_upstream_bytes),
        "Device calls": count(memory.device_calls),
    }


def _extras(result: Result, detailed: bool) -> Row:
    time, share = result.time, result.share_of_job
    phases = time if time and (detailed or result.latency) else None
    python = time if time and time.driver == "python" else None
    return {
        "Build": duration(phases.build_ns if phases else None),
        "Cold pass": duration(phases.cold_ns if phases and len(phases.samples_ns) > 1 else None),
        "A pass": duration(phases.median_ns if phases and result.rankable_ns else None),
        "Passes": count(len(phases.samples_ns) if phases else None),
        "Python call path an op": duration(python.baseline_ns / python.operations if python else None),
        "Share of job": Number(percent(share) if share else MISSING, share),
        "Estimated GPU time an op": duration(result.estimate.ns_per_op if result.estimate else None),
    }


def _latency(result: Result) -> list[Row]:
    tails = {"allocate": result.latency.allocate, "free": result.latency.free} if result.latency else {}
    return [
        {
            "Call": call,
            "p50": duration(t.p50_ns),
            "p99": duration(t.p99_ns),
            "p99.9": duration(t.p999_ns),
            "Max": duration(t.max_ns),
        }
        for call, t in tails.items()
        if t and result.status == "ok"
    ]


def _ranks(result: Result) -> Row:
    timed = [rank.rankable_ns for rank in result.ranks if rank.rankable_ns]
    failing = [str(rank.rank) for rank in result.ranks if rank.status != "ok"]
    return {
        "Ranks": count(len(result.ranks)),
        "Fastest": duration(min(timed, default=None)),
        "Slowest": duration(max(timed, default=None)),
        "Slowest rank": count(result.rank if result.rankable_ns else None),
        "Failing ranks": ", ".join(failing),
    }


def phases_page(tree: Phase) -> Page:
    def shown(figure: Figure, show: Callable[[float], str]) -> str:
        return ", ".join(map(show, figure.ranks or [])) if figure.value is None else show(figure.value)

    def seconds(value: float) -> str:
        return duration(value * 1e9).text

    def rows(phase: Phase, depth: int) -> list[Row]:
        ranks = phase.seconds.ranks
        own: Row = {
            "Phase": "  " * depth + phase.name,
            "Time": Number(shown(phase.seconds, seconds), phase.seconds.value),
            "By": phase.seconds.combine if ranks else "",
            "Least": duration(min(ranks) * 1e9 if ranks else None),
            "Slowest rank": count(ranks.index(max(ranks)) if ranks else None),
            "Counters": "; ".join(f"{name}: {shown(f, '{:,.10g}'.format)}" for name, f in phase.counters.items()),
        }
        return [own, *(row for child in phase.children for row in rows(child, depth + 1))]

    table: Table = table_of(rows(tree, 0))
    return [Heading("Phases"), table]
