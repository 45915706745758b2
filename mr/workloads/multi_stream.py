"""RMM's multi-stream allocations benchmark: a tiny buffer for each kernel, on each stream in turn."""

from ..specs import Option, Values, boolean, whole_number
from ..trace.model import MAX_STREAMS, Trace, TraceBuilder
from .base import Axis, Workload, count

_BUFFER_BYTES = 8


def _generate(params: Values) -> Trace:
    builder, streams = TraceBuilder(), range(1, params["streams"] + 1)
    # With the default stream in it, even the trace for one stream has two, and gets the same build as the others.
    builder.free(builder.allocate(_BUFFER_BYTES))
    if params["prewarm"]:
        for stream, buffer in [(stream, builder.allocate(_BUFFER_BYTES, stream)) for stream in streams]:
            builder.free(buffer, stream)
    builder.start_timing()
    for _ in range(params["iterations"]):
        for kernel in range(params["kernels"]):
            stream = streams[kernel % len(streams)]
            builder.free(builder.allocate(_BUFFER_BYTES, stream), stream)
    return builder.build("multi_stream")


MULTI_STREAM = Workload(
    "multi_stream",
    "RMM's multi-stream benchmark: an 8-byte buffer for each kernel, on each stream in turn",
    (
        Option("streams", whole_number(1, MAX_STREAMS - 1), "streams besides the default one"),
        Option("kernels", count, "buffers in one iteration", 8),
        Option("iterations", count, "iterations in one pass", 500),
        Option("prewarm", boolean, "first give each stream a buffer, untimed", True, lambda on: str(on).lower()),
    ),
    _generate,
    operations=lambda params: 2 * int(1 + params["streams"] + params["kernels"] * params["iterations"]),
    count_axis=Axis("streams", (1, 2, 4, 8)),
)
