"""Which sizes pass, given that a larger pool can fail where a smaller one passed.

One replay settles a whole range of pool sizes (see `sizes_with_same_placement`). Walking down through
adjoining ranges from a pool too large to matter proves `safe`. Sampling the gaps below finds `smallest`.
"""

import time
from collections.abc import Callable

import numpy as np

from ..devices.base import Device
from ..errors import RunError
from ..measure.built import DoesNotFit
from ..resources.registry import ResourceSpec
from ..results.advice import SizeRange, Sizes
from ..trace.model import Trace
from ..units import ALIGNMENT, MAX_BYTES, align_down, align_up, format_bytes
from .subject import replay_once

_ROOMY = MAX_BYTES // 2
_FINE_ENOUGH = 1 / 512
"""Gaps below this share of the peak are sampled only while that is cheap."""
_CHEAP_REPLAYS = 2000
_SAMPLES_ABOVE = 32


def sized(spec: ResourceSpec, size: int) -> ResourceSpec:
    return spec.changed(initial=size, max=size) if spec.kind.best_fit_pool else spec


class SizeSearch:
    def __init__(
        self, spec: ResourceSpec, trace: Trace, budget_s: float, on_replay: Callable[[], None] = lambda: None
    ) -> None:
        self._spec, self._trace, self._on_replay = spec, trace, on_replay
        self._started, self._budget_s = time.monotonic(), budget_s
        self._ranges: list[SizeRange] = []
        self._floor = align_up(trace.peak_live_bytes)
        """No smaller size can pass."""

    def sizes(self, enough_below: int = 0) -> Sizes:
        """The search for `smallest` ends early at a size of `enough_below` or less."""
        roomy = self._replay(_ROOMY) if self._spec.kind.library == "RMM" else None
        proved = roomy is not None and roomy.passed and roomy.most_bytes is None
        if roomy and proved:
            safe = self._walk_down(roomy.least_bytes)
        else:
            self._sample_above()
        self._search_below(enough_below)
        failing = [each.most_bytes or 0 for each in self._ranges if not each.passed]
        if not proved:
            safe = min(r.least_bytes for r in self._ranges if r.passed and r.least_bytes > max(failing, default=0))
        smallest = self._smallest()
        for size in {smallest, safe} - {each.replayed_bytes for each in self._ranges}:
            if not self._replay(size).passed:
                raise RunError(f"{format_bytes(size)} should have passed and did not: this RMM is not best fit")
        return Sizes(
            smallest_bytes=smallest,
            smallest_is_least=not self._gaps(),
            safe_bytes=safe,
            safe_basis="proved" if proved and self._trace.streams == 1 else "sampled",
            safe_is_least=safe <= self._floor or safe - ALIGNMENT in failing,
            replays=len(self._ranges),
            ranges=sorted(self._ranges, key=lambda each: each.least_bytes),
        )

    def _has_time(self, share: float = 1) -> bool:
        return time.monotonic() - self._started < share * self._budget_s

    def _walk_down(self, safe: int) -> int:
        while safe > self._floor and self._has_time(0.5) and (below := self._replay(safe - ALIGNMENT)).passed:
            safe = below.least_bytes
        return safe

    def _sample_above(self) -> None:
        size = self._floor
        while not self._replay(size).passed:
            if (size := 2 * size) > _ROOMY:
                raise RunError(f"{self._spec.text} fails on this trace however much memory it has")
        for step in range(_SAMPLES_ABOVE, 0, -1):
            if self._has_time(0.5):
                self._replay(align_up(size // 2 + 3 * size * step // (2 * _SAMPLES_ABOVE)))
        while not max(self._ranges, key=lambda each: each.least_bytes).passed and size < _ROOMY // 4:
            size *= 2
            self._replay(2 * size)

    def _search_below(self, enough_below: int) -> None:
        """Bisects first, which is all that a slow trace has time for, then fills in the widest gaps."""
        while self._smallest() > enough_below and (gaps := self._gaps()) and self._has_time():
            width = max(self._floor * _FINE_ENOUGH, ALIGNMENT)
            low, high = gaps[-1]
            if high + ALIGNMENT != self._smallest() or high - low < width:
                low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
                if high - low < width and len(self._ranges) > _CHEAP_REPLAYS:
                    return
            self._replay(align_down((low + high) // 2))

    def _smallest(self) -> int:
        return min(each.least_bytes for each in self._ranges if each.passed)

    def _gaps(self) -> list[tuple[int, int]]:
        """The sizes below the smallest that passed about which nothing is known, as (first, last)."""
        gaps, unknown = [], self._floor
        for each in sorted(self._ranges, key=lambda each: each.least_bytes):
            if each.least_bytes > unknown:
                gaps.append((unknown, each.least_bytes - ALIGNMENT))
            if each.passed:
                break
            unknown = max(unknown, (each.most_bytes or 0) + ALIGNMENT)
        return gaps

    def _replay(self, size: int) -> SizeRange:
        self._on_replay()
        kind = self._spec.kind
        bounds: tuple[int, int | None] = (size, size)
        try:
            outcome = replay_once(sized(self._spec, size), Device(capacity_bytes=size), self._trace)
            passed = not outcome.failures
        except DoesNotFit:
            passed, bounds = False, (0 if kind.library == "RMM" else size, size)
        else:
            if kind.best_fit_pool:
                bounds = outcome.placement.same_for_sizes() or bounds
                if passed:
                    self._floor = int(np.cumsum(outcome.placement.pool[:, 2]).max())
            elif kind.library == "RMM":  # cuda and fixed_size ask for the same whatever the device holds
                bounds = (outcome.peak_reserved_bytes, None) if passed else (0, size)
        most = None if bounds[1] is None else align_down(bounds[1])
        self._ranges.append(SizeRange(replayed_bytes=size, least_bytes=bounds[0], most_bytes=most, passed=passed))
        return self._ranges[-1]
