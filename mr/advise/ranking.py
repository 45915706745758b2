"""Picking among measured candidates without mistaking noise for a win."""

import math
from collections.abc import Sequence

from ..results.advice import Candidate, Gain, Objective

LEAST_NOISE = 0.10
"""Timings that close reorder from one run to the next, however tight each one's own range is."""
_MOST_BEHIND_A_DEFAULT = 0.05
"""Wide ranges make everything a tie, and must not let a cheap candidate win that is slower than doing nothing."""


def _time(candidate: Candidate) -> float:
    return candidate.gpu_ns_per_op or candidate.ns_per_op or math.inf


def clearly_faster(one: Candidate, other: Candidate) -> bool:
    ours, theirs = (each.gpu_ns_range or each.ns_range for each in (one, other))
    if ours is None or theirs is None:
        return ours is not None
    return ours[1] * (1 + LEAST_NOISE) < theirs[0]


def _costs(candidate: Candidate) -> tuple[int, int]:
    return candidate.memory_bytes, candidate.device_calls or 0


def with_front(candidates: Sequence[Candidate]) -> list[Candidate]:
    """From the cheapest up: one joins the front if it is clearly faster than all there that cost no more."""
    front: list[Candidate] = []
    for each in sorted((c for c in candidates if not c.default), key=lambda c: (*_costs(c), _time(c))):
        no_dearer = (rival for rival in front if _costs(rival)[1] <= _costs(each)[1])
        if all(clearly_faster(each, rival) for rival in no_dearer):
            front.append(each)
    return [each.model_copy(update={"on_front": each in front}) for each in candidates]


def ranked(candidates: Sequence[Candidate], objective: Objective) -> list[Candidate]:
    """The winner first. A default takes half the device, so its sized twin stands for it."""
    if objective == "memory":
        return sorted(candidates, key=lambda each: (each.default, *_costs(each), _time(each)))
    by_time = sorted(candidates, key=_time)
    sized = [each for each in by_time if not each.default] or by_time
    tied = [each for each in sized if not any(clearly_faster(rival, each) for rival in by_time)]
    to_match = min((_time(each) for each in by_time if each.default), default=math.inf) * (1 + _MOST_BEHIND_A_DEFAULT)
    winner = min([each for each in tied if _time(each) <= to_match] or sized[:1], key=_costs)
    return [winner, *(each for each in by_time if each is not winner)]


def gain(best: Candidate, default: Candidate, objective: Objective) -> Gain:
    if objective == "memory":
        return Gain(over=default.spec, ratio=default.memory_bytes / best.memory_bytes, within_noise=False)
    if math.isinf(_time(default)) or math.isinf(_time(best)):
        return Gain(over=default.spec, ratio=None, within_noise=False)
    clear = clearly_faster(best, default) or clearly_faster(default, best)
    return Gain(over=default.spec, ratio=_time(default) / _time(best), within_noise=not clear)
