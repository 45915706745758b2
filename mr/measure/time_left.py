"""How long a sweep still needs."""

import time

_OVERHEAD = 1.25
"""Until a trace has finished, its cells are expected to take this many times their budget."""


class TimeLeft:
    """The longest traces run first, since nothing predicts them. The rest take about as long as the latest did."""

    def __init__(self, budget_s: float) -> None:
        self._budget_s = budget_s
        self._per_cell_s: float | None = None
        self._started = time.monotonic()

    def start_group(self) -> None:
        self._started = time.monotonic()

    def end_group(self, cells: int) -> None:
        took = (time.monotonic() - self._started) / cells
        self._per_cell_s = min(took, self._per_cell_s or took)

    def seconds(self, cells_now: int, left_now_s: float | None, cells_later: int) -> float:
        """`left_now_s` is for the running cells, if they know it."""
        usual = _OVERHEAD * self._budget_s
        per_cell = usual if self._per_cell_s is None else min(self._per_cell_s, max(usual, 0.3))
        if left_now_s is None:
            left_now_s = max(cells_now * per_cell, time.monotonic() - self._started)
        return left_now_s + cells_later * per_cell
