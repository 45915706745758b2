"""Replays each change that might help, and ranks them by what happened."""

from ..errors import RunError, Unsupported
from ..measure.demand import demand_of
from ..resources.kind import ResourceSpec
from ..results.advice import Remedy
from ..trace.model import Trace
from .own_allocator import with_margin
from .replays import Replays
from .size_search import SizeSearch, until_settled

_WORTH_ANOTHER_CHANGE = 0.99
"""A remedy that adds to another is listed only if it needs less than this share of the other's memory."""
_SEARCH_SHARE = 0.3
_QUICK_SEARCH_S = 0.2
"""Once a remedy fits, the others need only be sized roughly."""


def replayed_remedies(replays: Replays, failing: ResourceSpec, job: Trace, margin: float) -> list[Remedy]:
    """The best first: those that fit, then by peak reserved."""
    capacity = replays.device.capacity_bytes
    remedies: dict[str, Remedy] = {}
    for spec in failing.kind.remedies(failing, demand_of(job), capacity):
        found = any(each.fits for each in remedies.values())
        unchanged = spec.text == failing.text and not spec.kind.sized(0)
        # Going to the device for every request needs least, but is so slow that it is a last resort.
        if unchanged or (found and (spec.kind.direct or replays.left_s < 0)):
            continue
        try:
            if spec.kind.sized(0) and not spec.kind.is_sized(spec.given):
                spec = _sized(
                    replays, spec, job, margin, _QUICK_SEARCH_S if found else _SEARCH_SHARE * replays.budget_s
                )
            outcome = replays.run(spec, until_settled(spec, job))
        except (Unsupported, RunError):
            continue
        if spec.text != failing.text:
            snippets = spec.kind.snippets(spec.options)
            remedies[spec.text] = Remedy(
                spec=spec.text,
                code=snippets[0].text if snippets else "",
                fits=outcome.passed,
                peak_reserved_bytes=outcome.peak_reserved_bytes if outcome.built else None,
                changes=failing.differences(spec)
                if spec.kind.name == failing.kind.name and not spec.kind.sized(0)
                else {},
            )
    listed = [each for each in remedies.values() if not any(_adds_nothing(each, other) for other in remedies.values())]
    return sorted(listed, key=lambda each: (not each.fits, each.peak_reserved_bytes or capacity, len(each.changes)))


def _adds_nothing(remedy: Remedy, simpler: Remedy) -> bool:
    if not simpler.changes or not simpler.changes.items() < remedy.changes.items():
        return False
    better = (remedy.peak_reserved_bytes or 0) < _WORTH_ANOTHER_CHANGE * (simpler.peak_reserved_bytes or 0)
    return not remedy.fits or (simpler.fits and not better)


def _sized(replays: Replays, spec: ResourceSpec, job: Trace, margin: float, budget_s: float) -> ResourceSpec:
    """The safe size with a margin, or as near to that as the device allows."""
    capacity = replays.device.capacity_bytes // 256 * 256
    if job.peak_live_bytes > capacity:
        return spec.sized(max(capacity, spec.kind.least_size))
    sizes = SizeSearch(replays, spec, [job], budget_s).sizes(enough_below=capacity)
    if sizes.safe_bytes <= capacity:
        return spec.sized(min(with_margin(sizes.safe_bytes, margin), capacity))
    return spec.sized(min(sizes.smallest_bytes, capacity))


def shortfall(replays: Replays, failing: ResourceSpec, job: Trace) -> int:
    """How much larger the device would have to be, with the best of the usual settings."""
    capacity, choices = replays.device.capacity_bytes, failing.kind.usual_choices(failing.unsized())
    budget_s = _SEARCH_SHARE * replays.budget_s / len(choices)
    return min(SizeSearch(replays, spec, [job], budget_s).sizes().smallest_bytes for spec in choices) - capacity
