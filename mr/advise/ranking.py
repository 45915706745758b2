"""Picking among measured candidates without mistaking noise for a win."""

import math
from collections.abc import Sequence

from ..results.advice import Candidate, Gain, Objective

LEAST_NOISE = 0.05
"""Timings that close reorder from one run to the next, however tight each one's own range is."""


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
    """On the front, nothing else is as good in time, memory and device calls and better in one."""

    def beats(one: Candidate, other: Candidate) -> bool:
        no_dearer = all(ours <= theirs for ours, theirs in zip(_costs(one), _costs(other), strict=True))
        cheaper = _costs(one) != _costs(other)
        return no_dearer and (clearly_faster(one, other) or (cheaper and not clearly_faster(other, one)))

    rivals = [each for each in candidates if not each.default]
    return [
        each.model_copy(update={"on_front": each in rivals and not any(beats(rival, each) for rival in rivals)})
        for each in candidates
    ]


def ranked(candidates: Sequence[Candidate], objective: Objective) -> list[Candidate]:
    """The winner first."""
    if objective == "memory":  # a default's memory is that of its sized twin, so the twin is the answer
        return sorted(candidates, key=lambda each: (each.default, *_costs(each), _time(each)))
    by_time = sorted(candidates, key=_time)
    to_beat = min((_time(each) for each in candidates if each.default), default=math.inf)
    tied = [each for each in by_time if not clearly_faster(by_time[0], each) and _time(each) <= to_beat]
    winner = min(tied, key=lambda each: (each.default, *_costs(each)))
    return [winner, *(each for each in by_time if each is not winner)]


def gain(best: Candidate, default: Candidate, objective: Objective) -> Gain:
    if objective == "memory":
        return Gain(over=default.spec, ratio=default.memory_bytes / best.memory_bytes, within_noise=False)
    if math.isinf(_time(default)) or math.isinf(_time(best)):
        return Gain(over=default.spec, ratio=None, within_noise=False)
    return Gain(over=default.spec, ratio=_time(default) / _time(best), within_noise=not clearly_faster(best, default))
