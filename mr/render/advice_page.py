"""What the pages of `fit`, `explain` and `tune` share."""

from collections.abc import Collection

from ..results.advice import Advice
from .caveats import match_sentence
from .page import Page, Text, notes, sentence
from .wording import words

_ALWAYS_SHOWN = ("own_allocator_unavailable", "match_not_checked")
WHAT_IF = "This is a what-if: the trace was recorded with another library's allocator."


def evidence(advice: Advice, what_if: bool, margin: float = 0) -> Page:
    """How far the answer is about the allocator that made the trace."""
    page: Page = [Text(WHAT_IF)] if what_if else []
    page += [Text(sentence(words(each))) for each in advice.findings if each.code in _ALWAYS_SHOWN]
    if fidelity := advice.fidelity:
        widened = f", so the margin is widened to {margin:.0%}" if margin and not fidelity.good else ""
        page.append(Text(sentence(match_sentence(fidelity) + widened)))
    return page


def remaining_notes(
    advice: Advice, shown: Collection[str] = (), first: Collection[str] = (), more: Collection[str] = ()
) -> Page:
    """Those that the page has not shown already, by their findings' codes."""
    used = {words(each) for each in advice.findings if each.code in (*_ALWAYS_SHOWN, *shown)}
    return notes([*first, *(text for text in advice.notes if text not in used), *more])
