"""A free list at its worst: many holes, and requests that fit none of them."""

import numpy as np

from ..errors import InputError
from ..specs import Option, Values
from ..trace.model import Trace, TraceBuilder
from ..units import ALIGNMENT, KIB, align_up, exact_size, parse_size
from .base import SEED, Axis, Workload, count


def _operations(params: Values) -> int:
    if params["size"] < ALIGNMENT:
        raise InputError(f"holes option size: a hole is at least {ALIGNMENT} bytes")
    return int(3 * params["holes"] + 2 * params["pairs"])


def _generate(params: Values) -> Trace:
    units = np.random.RandomState(params["seed"]).randint(1, params["size"] // ALIGNMENT + 1, params["holes"])
    builder = TraceBuilder()
    holes = []
    for size in (units * ALIGNMENT).tolist():
        holes.append(builder.allocate(size))
        builder.allocate(ALIGNMENT)  # stays live, so that its neighbours cannot merge
    for hole in reversed(holes):
        builder.free(hole)
    builder.start_timing()
    for _ in range(params["pairs"]):
        builder.free(builder.allocate(align_up(params["size"]) + ALIGNMENT))
    return builder.build("holes")


HOLES = Workload(
    "holes",
    "leave free holes, untimed, then time requests that fit none of them",
    (
        Option("holes", count, "free holes"),
        Option("size", parse_size, "largest hole", 4 * KIB, exact_size),
        Option("pairs", count, "timed allocate and free pairs", 500),
        SEED,
    ),
    _generate,
    _operations,
    count_axis=Axis("holes", (1000, 4000, 16_000)),
)
