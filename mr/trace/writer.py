"""Writing a trace as an RMM log."""

import gzip
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from ..files import PathLike, atomic_writer
from ..units import align_up
from .model import Trace
from .recorded import FAILURE
from .rmm_log import ACTIONS, DAY_NS
from .table import Columns

_ROWS_PER_WRITE = 1 << 18


def write_trace(trace: Trace, path: PathLike) -> None:
    """Writes a trace as RMM's logger would, with made-up addresses. A name ending in .gz is gzipped."""
    rows = _rows(trace)
    with atomic_writer(path) as file:
        sink: Any = gzip.GzipFile("", "wb", 1, file, 0) if Path(path).suffix == ".gz" else file
        sink.write(b"Thread,Time,Action,Pointer,Size,Stream\n")
        for start in range(0, len(rows["size"]), _ROWS_PER_WRITE):
            part = {name: column[start : start + _ROWS_PER_WRITE] for name, column in rows.items()}
            table = pa.table(
                {
                    "thread": part["thread"].astype(np.uint32) + 1,
                    "time": pa.array(part["time"] % DAY_NS // 1000, pa.time64("us")),
                    "action": pa.array(ACTIONS).take(part["action"]),
                    "pointer": pc.if_else(part["action"] == FAILURE, "(nil)", _hexadecimal(part["address"])),
                    "size": part["size"],
                    # Handles 1 and 2 mean something to CUDA, so made-up ones start above them.
                    "stream": _hexadecimal(part["stream"].astype(np.uint64) << np.uint64(4)),
                }
            )
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))
            sink.write(text.getvalue())
        if sink is not file:
            sink.close()


def _rows(trace: Trace) -> Columns:
    origin = trace.origin
    spans = align_up(trace.size[trace.born])
    starts = np.cumsum(spans) - spans + np.uint64(1 << 40)
    rows: Columns = {
        "thread": trace.thread,
        "time": origin.time_ns if origin and origin.time_ns is not None else np.zeros(len(trace), np.int64),
        "action": trace.operation,
        "address": origin.address if origin and origin.address is not None else starts[trace.allocation],
        "size": trace.size,
        "stream": trace.stream,
    }
    if origin is None or not origin.failures:
        return rows
    events = np.array([failure.event for failure in origin.failures])
    # A marker takes its time and thread from the event after it, or from the last.
    nearest = np.minimum(events, len(trace) - 1)
    markers = {
        name: column[nearest] if len(trace) else np.zeros_like(column, shape=len(events))
        for name, column in rows.items()
    }
    markers["action"][:] = FAILURE
    markers["size"][:] = [failure.size for failure in origin.failures]
    markers["stream"][:] = [failure.stream for failure in origin.failures]
    return {name: np.insert(column, events, markers[name]) for name, column in rows.items()}


def _hexadecimal(values: NDArray[np.uint64]) -> Any:
    digits = np.frombuffer(values.astype(">u8").tobytes().hex().encode(), dtype="S16")
    trimmed = pc.ascii_lpad(pc.ascii_ltrim(pa.array(digits).cast(pa.string()), "0"), 1, "0")
    return pc.binary_join_element_wise("0x", trimmed, "")
