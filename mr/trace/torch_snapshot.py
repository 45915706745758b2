"""PyTorch's memory snapshots, as `torch.cuda.memory._dump_snapshot` writes them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..units import MAX_BYTES
from . import plain_pickle
from .model import ALLOCATE, FREE, MAX_STREAMS, NO_STACK, Trace, check_length
from .origin import BEFORE_THE_RECORDING, Segment
from .recorded import FAILURE, Recording, to_trace
from .source import Source
from .stacks import Frame, Stack
from .table import Columns
from .torch_segments import GIVES_BACK, TAKES, Change, cache_releases, segment_history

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
    "stack": np.int32,
}
_ROUNDING = 512
_PENDING_STATES = ("active_pending_free", "active_awaiting_free")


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
        self._pools: dict[tuple[int, ...], int] = {(0, 0): 0}
        self._stacks: dict[Stack, int] = {}
        # A pickle shares equal frames, and often whole stacks, so each object is read only once.
        self._frames_by_id: dict[int, Frame] = {}
        self._stacks_by_id: dict[int | tuple[int, ...], int] = {}
        self._free_requests: list[tuple[int, int]] = []
        self._device_free: dict[int, int] = {}
        self._changes: list[Change] = []

    @property
    def place(self) -> str:
        return f"entry {self._entry}" if self._entry else "the snapshot"

    def read(self, snapshot: dict[str, Any], device: int) -> Trace:
        segments = [s for s in snapshot.get("segments", []) if s.get("device", 0) == device]
        check_length(sum(len(segment["blocks"]) for segment in segments), str(self._source.path))
        pending = {address for s in segments for address, block in _blocks(s) if block["state"] in _PENDING_STATES}
        rows = self._columns(self._history(snapshot["device_traces"][device], pending))
        self._entry = 0
        still_live = self._columns([row for segment in segments for row in self._active_blocks(segment)])
        if len(rows["time"]) and rows["time"].min() > 0:
            rows["time"] = np.maximum.accumulate((rows["time"] - rows["time"][0]) * 1000)
        else:
            del rows["time"]
        recording = Recording(
            rows,
            "PyTorch snapshot",
            "PyTorch",
            line_word="entry",
            stacks=tuple(self._stacks),
            device_free=self._device_free,
            still_live=still_live,
            failure_rounding=_ROUNDING,
            free_requests=self._free_requests,
        )
        trace = to_trace(self._source, recording)
        assert trace.origin is not None
        events = np.searchsorted(trace.origin.line, [change.line for change in self._changes]).tolist()
        changes = [change._replace(event=event) for change, event in zip(self._changes, events, strict=True)]
        final = [self._segment(segment, died=len(trace) + 1) for segment in segments]
        origin = replace(
            trace.origin,
            segments=segment_history(final, changes) if "segments" in snapshot else (),
            settings=dict(snapshot.get("allocator_settings") or {}),
            stream_handles=tuple(self._streams),
            device=device,
        )
        trace = replace(trace, origin=origin)
        return replace(trace, origin=replace(origin, cache_releases=cache_releases(trace, changes)))

    def _segment(self, segment: dict[str, Any], died: int) -> Segment:
        pool = tuple(map(_whole, segment.get("segment_pool_id") or (0, 0)))
        return Segment(
            _whole(segment["address"]),
            _whole(segment["total_size"], MAX_BYTES),
            BEFORE_THE_RECORDING,
            died,
            expandable=bool(segment.get("is_expandable")),
            stream=self._stream(segment),
            pool=self._pools.setdefault(pool, len(self._pools)),
            small=segment.get("segment_type") == "small",
        )

    def _history(self, entries: list[dict[str, Any]], pending_at_end: set[int]) -> list[tuple[int, ...]]:
        # A block can be reused only once its free completes, but recordings may skip those entries.
        completes = any(entry.get("action") == "free_completed" for entry in entries) or all(
            entry.get("addr") in pending_at_end for entry in entries if entry.get("action") == "free_requested"
        )
        actions = {"alloc": ALLOCATE, "free_completed" if completes else "free_requested": FREE, "oom": FAILURE}
        rows: list[tuple[int, ...]] = []
        requested: dict[int, int] = {}
        for self._entry, entry in enumerate(entries, 1):
            name = entry["action"]
            if name in TAKES or name in GIVES_BACK:
                where = _whole(entry["addr"]), _whole(entry["size"], MAX_BYTES), self._stream(entry)
                self._changes.append(Change(0, name, *where, self._entry, self._stack(entry.get("frames"))))
            elif name == "free_requested" and completes:
                requested[entry["addr"]] = self._entry
            elif (action := actions.get(name)) is not None:
                if action == FREE and (line := requested.pop(entry["addr"], self._entry)) < self._entry - 1:
                    self._free_requests.append((entry["addr"], line))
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
                        NO_STACK if action == FREE else self._stack(entry.get("frames")),
                    )
                )
        self._free_requests += (dict.fromkeys(pending_at_end if completes else (), self._entry) | requested).items()
        return rows

    def _active_blocks(self, segment: dict[str, Any]) -> list[tuple[int, ...]]:
        rows: list[tuple[int, ...]] = []
        for address, block in _blocks(segment):
            size = _whole(block.get("requested_size", block["size"]), MAX_BYTES)
            if size and block["state"].startswith("active"):
                frames = block.get("frames") or (block.get("history") or [{}])[0].get("frames")
                rows.append((ALLOCATE, address, size, self._stream(segment), 0, 0, self._stack(frames)))
        return rows

    def _stream(self, entry: dict[str, Any]) -> int:
        if len(self._streams) > MAX_STREAMS:
            raise self._source.error(f"it has more streams than the limit of {MAX_STREAMS:,}")
        return self._streams.setdefault(_whole(entry.get("stream", 0), 2**64), len(self._streams))

    def _stack(self, frames: list[dict[str, Any]] | None) -> int:
        if not frames:
            return NO_STACK
        if (number := self._stacks_by_id.get(id(frames))) is None:
            if (number := self._stacks_by_id.get(ids := tuple(map(id, frames)))) is None:
                stack = tuple(map(self._frame, frames))
                number = self._stacks_by_id[ids] = self._stacks.setdefault(stack, len(self._stacks))
            self._stacks_by_id[id(frames)] = number
        return number

    def _frame(self, frame: dict[str, Any]) -> Frame:
        if id(frame) not in self._frames_by_id:
            file, line, name = frame.get("filename"), frame.get("line"), frame.get("name")
            self._frames_by_id[id(frame)] = Frame(_text(file), line if type(line) is int else 0, _text(name))
        return self._frames_by_id[id(frame)]

    @staticmethod
    def _columns(rows: list[tuple[int, ...]]) -> Columns:
        table = np.array(rows, dtype=list(_ROW_TYPES.items()))
        columns = {name: np.ascontiguousarray(table[name]) for name in _ROW_TYPES}
        return columns | {"thread": np.zeros(len(rows), dtype=np.uint16)}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _blocks(segment: dict[str, Any]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each block with its address, which older snapshots leave out."""
    offset = _whole(segment["address"])
    for block in segment["blocks"]:
        yield _whole(block.get("address", offset)), block
        offset += _whole(block["size"])
