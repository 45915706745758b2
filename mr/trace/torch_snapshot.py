"""PyTorch's memory snapshots, as `torch.cuda.memory._dump_snapshot` writes them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..units import MAX_BYTES
from . import plain_pickle
from .model import ALLOCATE, FREE, MAX_STREAMS, Trace, check_length
from .origin import Segment
from .recorded import FAILURE, Recording, to_trace
from .source import Source
from .table import Columns
from .torch_segments import GIVES_BACK, TAKES, Change, segment_history

_HOW_TO_RECORD = (
    "call torch.cuda.memory._record_memory_history(max_entries=1_000_000) before the work, "
    "and torch.cuda.memory._dump_snapshot(FILE) after it"
)
_ROW_TYPES = {
    "action": np.uint8,
    "address": np.uint64,
    "size": np.uint64,
    "stream": np.uint16,
    "line": np.uint32,
    "time": np.int64,
    "site": np.int32,
}
_LIBRARY_FOLDERS = ("site-packages", "dist-packages", "/torch/", "/lib/python")
_MAX_SITE_LENGTH = 200


def recognises(source: Source) -> bool:
    return source.head[:1] == b"\x80" and source.head[1:2] in (b"\2", b"\3", b"\4", b"\5")


def read(source: Source, device: int | None) -> Trace:
    snapshot = plain_pickle.load(source)
    if not isinstance(snapshot, dict) or not isinstance(snapshot.get("device_traces"), list):
        raise source.error(f"this pickle is not a PyTorch snapshot with a history: {_HOW_TO_RECORD}")
    reader = _Reader(source)
    try:
        return reader.read(snapshot, _choose_device(source, snapshot["device_traces"], device))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"has no {error}" if isinstance(error, KeyError) else f"is malformed ({str(error)[:100]})"
        raise source.error(f"{reader.place} {problem}") from None


def _choose_device(source: Source, histories: list[Any], wanted: int | None) -> int:
    entries = {device: len(history) for device, history in enumerate(histories) if history}
    if not entries:
        raise source.error(f"the snapshot holds no history: {_HOW_TO_RECORD}")
    listed = ", ".join(map(str, entries))
    if wanted is not None and wanted not in entries:
        raise source.error(f"device {wanted} has no history; --trace-device can be {listed}")
    device = max(entries, key=entries.__getitem__) if wanted is None else wanted
    if entries[device] == 1:
        raise source.error(f"the recording holds one entry, so it cannot be replayed: {_HOW_TO_RECORD}")
    if len(entries) > 1:
        source.warnings.append(f"the file has devices {listed}; took device {device} (--trace-device N picks another)")
    check_length(entries[device], str(source.path))
    return device


def _whole(value: Any, most: int = 2**63 - 1) -> int:
    if type(value) is not int or not 0 <= value <= most:
        raise ValueError("an address, size or time is not a whole number in range")
    return value


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._entry = 0
        self._streams = {0: 0}
        self._sites: dict[str, int] = {}
        self._site_of_stack: dict[int, int] = {}
        self._device_free: dict[int, int] = {}
        self._changes: list[Change] = []

    @property
    def place(self) -> str:
        return f"entry {self._entry}" if self._entry else "the snapshot"

    def read(self, snapshot: dict[str, Any], device: int) -> Trace:
        rows = self._columns(self._history(snapshot["device_traces"][device]))
        self._entry = 0
        segments = [s for s in snapshot.get("segments", []) if s.get("device", 0) == device]
        check_length(sum(len(segment["blocks"]) for segment in segments), str(self._source.path))
        still_live = self._columns([row for segment in segments for row in self._active_blocks(segment)])
        if len(rows["time"]) and rows["time"].min() > 0:
            rows["time"] = np.maximum.accumulate((rows["time"] - rows["time"][0]) * 1000)
        else:
            del rows["time"]
        recording = Recording(
            rows, "PyTorch snapshot", "PyTorch", "entry", tuple(self._sites), self._device_free, still_live
        )
        trace = to_trace(self._source, recording)
        origin = trace.origin
        assert origin is not None
        final = [
            Segment(
                _whole(s["address"]),
                _whole(s["total_size"], MAX_BYTES),
                0,
                len(trace) + 1,
                bool(s.get("is_expandable")),
            )
            for s in segments
        ]
        events = np.searchsorted(origin.line, [change.event for change in self._changes]).tolist()
        changes = [change._replace(event=event) for change, event in zip(self._changes, events, strict=True)]
        history = segment_history(final, changes) if "segments" in snapshot else ()
        return replace(trace, origin=replace(origin, segments=history, device=device))

    def _history(self, entries: list[dict[str, Any]]) -> list[tuple[int, ...]]:
        # A block can be reused only once its free completes, but recordings may skip those entries.
        completes = any(entry.get("action") == "free_completed" for entry in entries)
        actions = {"alloc": ALLOCATE, "free_completed" if completes else "free_requested": FREE, "oom": FAILURE}
        rows: list[tuple[int, ...]] = []
        for self._entry, entry in enumerate(entries, 1):
            name = entry["action"]
            if name in TAKES or name in GIVES_BACK:
                self._changes.append(Change(self._entry, name, _whole(entry["addr"]), _whole(entry["size"], MAX_BYTES)))
            elif (action := actions.get(name)) is not None:
                if action == FAILURE and "device_free" in entry:
                    self._device_free[self._entry] = _whole(entry["device_free"])
                rows.append(
                    (
                        action,
                        0 if action == FAILURE else _whole(entry["addr"]),
                        _whole(entry["size"]),
                        self._stream(entry),
                        self._entry,
                        _whole(entry.get("time_us", 0)),
                        -1 if action == FREE else self._site(entry.get("frames")),
                    )
                )
        return rows

    def _active_blocks(self, segment: dict[str, Any]) -> list[tuple[int, ...]]:
        rows: list[tuple[int, ...]] = []
        offset = _whole(segment["address"])
        for block in segment["blocks"]:
            size = _whole(block.get("requested_size", block["size"]), MAX_BYTES)
            if size and block["state"].startswith("active"):
                frames = block.get("frames") or (block.get("history") or [{}])[0].get("frames")
                address = _whole(block.get("address", offset))
                rows.append((ALLOCATE, address, size, self._stream(segment), 0, 0, self._site(frames)))
            offset += _whole(block["size"])
        return rows

    def _stream(self, entry: dict[str, Any]) -> int:
        if len(self._streams) > MAX_STREAMS:
            raise self._source.error(f"it has more streams than the limit of {MAX_STREAMS:,}")
        return self._streams.setdefault(_whole(entry.get("stream", 0), 2**64), len(self._streams))

    def _site(self, frames: list[dict[str, Any]] | None) -> int:
        """The innermost line of the user's own code, or failing that of any Python code."""
        if not frames:
            return -1
        if id(frames) not in self._site_of_stack:
            python = [frame for frame in frames if _is_python(frame.get("filename"))]
            own = (f for f in python if not any(folder in f["filename"] for folder in _LIBRARY_FOLDERS))
            site = -1
            if frame := next(own, python[0] if python else None):
                name = frame.get("name")
                text = f"{frame['filename']}:{_whole(frame.get('line', 0))}"
                text += f" in {name}" if isinstance(name, str) else ""
                site = self._sites.setdefault(text[-_MAX_SITE_LENGTH:], len(self._sites))
            self._site_of_stack[id(frames)] = site
        return self._site_of_stack[id(frames)]

    @staticmethod
    def _columns(rows: list[tuple[int, ...]]) -> Columns:
        table = np.array(rows, dtype=list(_ROW_TYPES.items()))
        columns = {name: np.ascontiguousarray(table[name]) for name in _ROW_TYPES}
        return columns | {"thread": np.zeros(len(rows), dtype=np.uint16)}


def _is_python(filename: Any) -> bool:
    return isinstance(filename, str) and (filename.endswith(".py") or filename.startswith("<ipython"))
