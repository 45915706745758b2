"""The registry of trace formats, which are told apart by content."""

from typing import Protocol

from ..files import PathLike
from . import lifetimes, rmm_log, torch_snapshot
from .model import Trace
from .source import Source


class Format(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, source: Source, device: int | None) -> Trace: ...


FORMATS: tuple[Format, ...] = (torch_snapshot, rmm_log, lifetimes)


def read_trace(path: PathLike, device: int | None = None) -> Trace:
    """Reads an RMM log, a PyTorch snapshot or a buffer-lifetime table, gzipped or not.

    `device` picks among a snapshot's devices; by default it is the one with the longest history.
    """
    source = Source(path)
    for candidate in FORMATS:
        if candidate.recognises(source):
            trace = candidate.read(source, device)
            if device and trace.origin and trace.origin.device is None and f".dev{device}." not in source.name:
                raise source.error(f"it holds one device; RMM logs device {device} to a file named *.dev{device}.csv")
            return trace
    raise source.error(_what_it_is(source))


def _what_it_is(source: Source) -> str:
    text = "\n".join(source.head_lines[:20]).lower()
    if not text.strip():
        return "the file is empty"
    if "event type" in text and "device id" in text:
        return "this is RMM's 2019 log format (0.12 and older), which is not supported; record with a newer RMM"
    if "rmm log begin" in text or any(f"][{level}" in text for level in ("info", "error", "trace", "debug")):
        return "this is RMM's debug log (rmm_log.txt), not an allocation log; `mrbench record` makes one"
    if source.head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return "this is a workbook or a zip archive; save the sheet as CSV, or unpack the file"
    if text.lstrip().startswith("{"):
        return "this is JSON, not a trace; results files go to `mrbench plot`, `report` and `compare`"
    return (
        "not a trace: expected an RMM log (Thread,Time,Action,Pointer,Size,Stream), "
        "a PyTorch snapshot, or a lifetime table (id,lower,upper,size)"
    )
