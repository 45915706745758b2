"""The answer of `explain`, as a page."""

from ..results.advice import Blocker, Explanation, Remedy
from ..units import format_bytes
from .advice_page import evidence, remaining_notes
from .holders_page import holder_tables
from .page import Code, Heading, Number, Page, Row, Text, count, duration, sentence, size, table_of
from .wording import words

_REPRODUCTION = ("reproduced", "not_reproduced", "fails_earlier")
_MOST_REMEDIES = _MOST_HOLDERS = 5


def explanation_page(found: Explanation) -> Page:
    page: Page = [Text(found.summary, "strong")]
    if found.event is not None:
        where = ", ".join(filter(None, (f"event {found.event}", found.place, found.site)))
        at_peak = any(each.code == "no_failure" for each in found.findings)
        outcome = "failed" if found.failed else "reached the peak" if at_peak else "was granted"
        page.append(Text(f"A request for {format_bytes(found.request_bytes)} {outcome} at {where}."))
    page += evidence(found, found.what_if) + _sentences(found, _REPRODUCTION)
    how = "as recorded" if found.source == "recording" else f"replayed on the {found.environment.device}"
    if found.reserved_bytes is not None:
        figures: Row = {
            "Request": size(found.request_bytes or None),
            "Live": size(found.live_bytes),
            "Reserved": size(found.reserved_bytes),
            "Rounding": size(found.rounding_bytes or None),
            "Free": size(found.free_bytes),
            "Of that, in bins": size(found.parked_bytes),
            "Largest free block": size(found.largest_free_bytes),
        }
        page += [Heading(f"{found.trace}, with {found.allocator}, {how}"), table_of([figures])]
    if found.blockers:
        proof = "replayed" if found.source == "replay" else "judged from the addresses"
        page += [Heading(f"Freeing these first lets it pass ({proof})"), table_of(list(map(_blocker, found.blockers)))]
    page += _remedies(found) + holder_tables(found.holders, "at that moment", _MOST_HOLDERS)
    return page + remaining_notes(found, shown=(*_REPRODUCTION, "must_free"))


def _sentences(found: Explanation, codes: tuple[str, ...]) -> Page:
    return [Text(sentence(words(each))) for each in found.findings if each.code in codes and words(each) in found.notes]


def _blocker(blocker: Blocker) -> Row:
    return {
        "Size": size(blocker.size_bytes),
        "Made at event": Number(str(blocker.event), blocker.event),
        "Age (events)": count(blocker.age_events),
        "Age": duration(blocker.age_ns),
        "In the file": blocker.place or "",
        "Code": blocker.site or "",
    }


def _remedies(found: Explanation) -> Page:
    page: Page = []
    if rows := list(map(_remedy, found.remedies)):
        page += [Heading(f"Changes replayed on the {found.environment.device}"), table_of(rows[:_MOST_REMEDIES])]
        page += [table_of(rows[_MOST_REMEDIES:], detail=True)] if rows[_MOST_REMEDIES:] else []
    if remedy := found.remedy:
        cures = found.failed and not any(each.code == "passes_from_empty" for each in found.findings)
        page.append(
            Text(f"{'This change fits' if cures else 'This change reserves the least'} ({_change(remedy)}):", "strong")
        )
        return [*page, Code(remedy.code or f"-r {remedy.spec}")]
    if must_free := _sentences(found, ("must_free",)):
        return page + must_free
    if found.remedies and found.reproduced is False:
        return [*page, Text("No change can be shown to cure a failure that does not reproduce.")]
    if found.remedies and any(each.fits for each in found.remedies):
        return [*page, Text("No change saves enough to be worth making.")]
    return page + [Text("No change that was replayed passes on this device.")] * bool(found.failed and found.remedies)


def _change(remedy: Remedy) -> str:
    changes = (f"remove {name}" if value is None else f"{name}={value}" for name, value in remedy.changes.items())
    return ", ".join(changes) or remedy.spec


def _remedy(remedy: Remedy) -> Row:
    return {
        "Change": _change(remedy),
        "Fits": "yes" if remedy.fits else "no",
        "Peak reserved": size(remedy.peak_reserved_bytes if remedy.fits else None),
    }
