"""How long a sweep still needs."""

import time

_FIRST_PASS_S_PER_OPERATION = 6e-6
"""A usual figure for the pass that gives the memory figures, which is outside the budget."""
_LEAST_CELL_S = 0.3
"""With a tiny budget, a cell's time goes on its process and its first pass."""


class TimeLeft:
    """The longest traces run first, since nothing predicts them. The rest take about their budget, or less."""

    def __init__(self, budget_s: float) -> None:
        self._budget_s = budget_s
        self._latest_s: float | None = None
        self._started = time.monotonic()

    def start_group(self) -> None:
        self._started = time.monotonic()

    def end_group(self, cells: int) -> None:
        if cells:
            self._latest_s = (time.monotonic() - self._started) / cells

    def seconds(self, cells_now: int, left_now_s: float | None, cells_later: int, operations_later: int) -> float:
        """`left_now_s` is for the running cells, if they know it. The counts of cells are of timed ones."""
        usual = max(self._budget_s, _LEAST_CELL_S)
        per_cell = min(self._latest_s or usual, usual)
        if left_now_s is None:
            left_now_s = max(cells_now * per_cell, time.monotonic() - self._started)
        return left_now_s + cells_later * per_cell + operations_later * _FIRST_PASS_S_PER_OPERATION
