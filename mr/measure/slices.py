"""The ratio of two resources' times, from the slices that they ran in turn."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..results.ratios import LogRatio, mean_margin

PROCESS_MARGIN = 0.02
"""Two processes that run the same code differ steadily, from where it and its data lie in memory. No number of
slices shows that, so every interval allows this share of the time for it. `bench.pairing` checks the figure.
"""
_BATCHES = 10
_FEWEST_PASSES_TO_BATCH = 8


class Slices(NamedTuple):
    """Both arrays have a row for each pass, and a column for each stretch of the trace."""

    nanoseconds: NDArray[np.float64]
    """Net of the baseline over the same stretch."""
    rounds: NDArray[np.float64]


def log_ratio(ours: Slices, theirs: Slices) -> LogRatio:
    """Each slice of the slower resource is divided by the faster one's time per pass at that moment."""
    slow, fast = sorted((ours, theirs), key=lambda each: (-each.rounds.shape[1], len(each.rounds)))
    shares = np.median(fast.nanoseconds, axis=0)
    shares /= shares.sum()
    parts = slow.nanoseconds / np.interp(slow.rounds, fast.rounds.ravel(), (fast.nanoseconds / shares).ravel())
    by_stretch = np.median(parts, axis=0)
    passes, stretches = parts.shape
    if passes >= min(_FEWEST_PASSES_TO_BATCH, stretches):
        batches = [np.median(each, axis=0).sum() for each in np.array_split(parts, min(passes, _BATCHES))]
    else:  # every tenth stretch stands for the whole pass
        weights = shares if len(shares) == stretches else np.ones(stretches)
        batches = [by_stretch[i::_BATCHES].sum() / weights[i::_BATCHES].sum() for i in range(min(stretches, _BATCHES))]
    margin = math.hypot(mean_margin(np.log(batches).tolist()), PROCESS_MARGIN)
    return LogRatio(math.log(by_stretch.sum()) * (1 if slow is ours else -1), margin)
