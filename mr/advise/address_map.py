"""The address space over time, small enough to draw whatever the trace's length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..results.advice import AddressMap, MapBlock
from ..trace.model import Trace
from .heap import Ranges, ranges_of, union

MOST_BLOCKS = 4000
_MOST_BOUNDARIES = 100
_ROWS, _COLUMNS = 240, 480


def address_map(
    trace: Trace, addresses: NDArray[np.int64], event: int, segments: Ranges, blockers: Sequence[int]
) -> AddressMap | None:
    """Up to `event`. `addresses` is by allocation, zero for one that was not made."""
    shown = np.flatnonzero((trace.born < event) & (addresses != 0))
    if not len(shown):
        return None
    born, died = trace.born[shown], np.minimum(trace.died[shown], event)
    address, size = addresses[shown], trace.size[born].astype(np.int64)
    spans = union(ranges_of(np.append(address, segments[:, 0]), np.append(size, segments[:, 1])))
    packed = np.cumsum(spans[:, 1]) - spans[:, 1]

    def offset_of(absolute: NDArray[np.int64]) -> NDArray[np.int64]:
        span = np.searchsorted(spans[:, 0], absolute, side="right") - 1
        return np.asarray(absolute - spans[span, 0] + packed[span])

    offset, total = offset_of(address), int(spans[:, 1].sum())
    marked = np.isin(shown, blockers)
    drawn = np.sort(np.lexsort((-size.astype(float) * (died - born), ~marked))[:MOST_BLOCKS])
    origin = trace.origin
    return AddressMap(
        events=event,
        span_bytes=total,
        boundaries=offset_of(segments[:, 0]).tolist() if len(segments) <= _MOST_BOUNDARIES else [],
        occupancy=_occupancy(born / event, died / event, offset / total, (offset + size) / total),
        blocks=[
            MapBlock(
                offset=offset[i],
                size_bytes=size[i],
                born=born[i],
                died=died[i],
                allocation=shown[i],
                where=", ".join(filter(None, (origin.place_of(born[i]), trace.site_of(born[i])))) if origin else "",
                blocks_request=bool(marked[i]),
            )
            for i in drawn.tolist()
        ],
        blocks_in_all=len(shown),
    )


def _occupancy(*edges: NDArray[np.float64]) -> list[list[int]]:
    """Exact coverage of the unit square's cells: each corner goes into a difference grid, which is summed."""
    left, right, bottom, top = edges
    grid = np.zeros((_ROWS + 2) * (_COLUMNS + 2))
    for x, y, sign in ((left, bottom, 1), (right, bottom, -1), (left, top, -1), (right, top, 1)):
        (column, x_part), (row, y_part) = np.divmod(x * _COLUMNS, 1), np.divmod(y * _ROWS, 1)
        cell = (row * (_COLUMNS + 2) + column).astype(np.int64)
        for down, y_weight in ((0, 1 - y_part), (_COLUMNS + 2, y_part)):
            for across, x_weight in ((0, 1 - x_part), (1, x_part)):
                grid += sign * np.bincount(cell + down + across, x_weight * y_weight, len(grid))
    covered = grid.reshape(_ROWS + 2, -1).cumsum(axis=0).cumsum(axis=1)[:_ROWS, :_COLUMNS]
    percent: list[list[int]] = np.clip(np.rint(100 * covered), 0, 100).astype(int).tolist()
    return percent
