"""Delimited text as columns of integers, with the line of every row. Both CSV formats use it."""

import codecs
import csv
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from ..units import GIB, MIB
from . import _fields
from .model import MAX_OPERATIONS
from .source import Source

MAX_TABLE_BYTES = 4 * GIB
_DELIMITERS = ",;\t|"
_BLOCK_BYTES = 2 * MIB
_MAX_RAGGED_LINES = 1_000_000
_GOOD, _EMPTY = 0, 1
_EXPECTED = {
    "number": "a whole number of 0 or more (if a spreadsheet changed it, save the column as text)",
    "action": "allocate, free or allocate failure",
}

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    names: list[str]
    lines_above: int
    """Title, header and empty lines above the first row."""


class _Damage(NamedTuple):
    line: int
    problem: str
    ends_early: bool
    """As a line cut by a crash does, also after a spreadsheet has padded it with empty cells."""


def find_layout(source: Source, match: Callable[[list[str]], tuple[list[str], bool] | None]) -> Layout | None:
    """The first line that `match` knows. It returns the column names, and whether the line is a header."""
    for number, line in enumerate(source.head_lines):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if found := match([cell.strip().lower() for cell in cells]):
                return Layout(delimiter, found[0], number + found[1])
    return None


class TableReader:
    """Reads the columns named in `kinds`, and adds "line". A time column that cannot be read is left out."""

    def __init__(self, source: Source, layout: Layout, kinds: Mapping[str, str]) -> None:
        self._source, self._layout = source, layout
        self._kinds = {name: kind for name, kind in kinds.items() if name in layout.names}
        self._ragged_lines: list[int] = []
        self._damage: list[_Damage] = []
        self._unreadable_times = False

    def read(self, narrow: Callable[[Columns], Columns] = lambda columns: columns) -> Columns:
        """`narrow` may shrink each block's columns before they pile up."""
        for name in self._kinds:
            if self._layout.names.count(name) > 1:
                raise self._source.error(f"the header has two columns named {name}")
        blocks: list[Columns] = []
        pending: deque[Future[Columns]] = deque()
        # The second core converts one block while Arrow splits the next.
        with ThreadPoolExecutor(1) as converter:
            for batch, first_row in self._batches():
                pending.append(converter.submit(lambda b, r: narrow(self._convert(b, r)), batch, first_row))
                if len(pending) > 2:
                    blocks.append(pending.popleft().result())
            blocks += [future.result() for future in pending]
        if not blocks:
            self._judge_damage(last_good_line=0)
            raise self._source.error("there are no rows below the header")
        columns = {name: np.concatenate([block.pop(name) for block in blocks]) for name in list(blocks[0])}
        self._judge_damage(int(columns["line"][-1]) if len(columns["line"]) else 0)
        if self._unreadable_times:
            self._source.warnings.append("times are not HH:MM:SS.ffffff (re-saved?) and were left out")
            del columns["time"]
        return columns

    def _batches(self) -> Iterator[tuple[Any, int]]:
        names = [name if name in self._kinds else f"_{i}" for i, name in enumerate(self._layout.names)]
        rows = 0
        with self._source.open(MAX_TABLE_BYTES) as stream:
            try:
                for batch in pyarrow.csv.open_csv(
                    codecs.EncodedFile(stream, "utf-8", self._source.encoding, errors="replace"),
                    pyarrow.csv.ReadOptions(
                        use_threads=False,  # only the serial reader numbers ragged lines
                        block_size=_BLOCK_BYTES,
                        skip_rows=self._layout.lines_above,
                        column_names=names,
                    ),
                    pyarrow.csv.ParseOptions(
                        delimiter=self._layout.delimiter,
                        ignore_empty_lines=False,
                        invalid_row_handler=self._on_ragged_line,
                    ),
                    pyarrow.csv.ConvertOptions(
                        column_types=dict.fromkeys(self._kinds, pa.binary()), include_columns=list(self._kinds)
                    ),
                ):
                    if rows + batch.num_rows > MAX_OPERATIONS:
                        raise self._source.error(f"it has more rows than the limit of {MAX_OPERATIONS:,}")
                    if len(self._damage) > 1:
                        break
                    if batch.num_rows:
                        yield batch, rows
                    rows += batch.num_rows
            except (pa.ArrowInvalid, UnicodeError) as error:
                if not self._damage and len(self._source.head_lines) > self._layout.lines_above:
                    raise self._source.error(f"cannot be read as a table: {str(error)[:200]!r}") from None
                if self._damage:
                    self._judge_damage(last_good_line=MAX_OPERATIONS)

    def _on_ragged_line(self, row: Any) -> str:
        self._ragged_lines.append(row.number)
        if row.text.strip(f' \t\0\x1a"{self._layout.delimiter}') and not row.text.startswith("#"):
            problem = f"has {row.actual_columns} fields, not {row.expected_columns}: {row.text[:80]!r}"
            self._damage.append(_Damage(row.number, problem, row.actual_columns < row.expected_columns))
        return "skip" if len(self._damage) <= 1 and len(self._ragged_lines) < _MAX_RAGGED_LINES else "error"

    def _lines(self, first_row: int, rows: int) -> NDArray[np.uint32]:
        start = self._layout.lines_above + 1 + first_row
        lines = np.arange(start, start + rows, dtype=np.uint32)
        if ragged := self._ragged_lines[:]:
            lines += np.searchsorted(ragged - np.arange(len(ragged)), lines, side="right").astype(np.uint32)
        return lines

    def _convert(self, batch: Any, first_row: int) -> Columns:
        thousands_mark = ord("." if self._layout.delimiter == ";" else ",")
        columns: Columns = {"line": self._lines(first_row, batch.num_rows)}
        states = {}
        for name, kind in self._kinds.items():
            columns[name], states[name] = _fields.parse_column(kind, batch[name], thousands_mark)
        if not any(state.any() for state in states.values()):
            return columns
        times = states.pop("time", None)
        needed = np.stack(list(states.values()))
        good = (needed == _GOOD).all(axis=0)
        for row in np.flatnonzero(~good & ~(needed == _EMPTY).all(axis=0)):
            cells = {name: batch[name][row].as_py().decode(errors="replace").strip() for name in states}
            if all(cell.lower() == name for name, cell in cells.items()):
                continue  # the header again, as when two files are joined
            name = next(name for name, state in states.items() if state[row] != _GOOD)
            problem = f"has {name} {cells[name][:40]!r}, which should be {_EXPECTED[self._kinds[name]]}"
            ends_early = list(cells.values())[-1] in ("", "0x")
            self._damage.append(_Damage(int(columns["line"][row]), problem, ends_early))
            if len(self._damage) > 1:
                break
        self._unreadable_times |= times is not None and bool(times[good].any())
        return {name: column[good] for name, column in columns.items()}

    def _judge_damage(self, last_good_line: int) -> None:
        if not self._damage:
            return
        first = min(self._damage)
        if not (first.ends_early and len(self._damage) == 1 and first.line > last_good_line):
            raise self._source.error(f"line {first.line} {first.problem}")
        warn_of_cut(self._source, first.line)


def warn_of_cut(source: Source, line: int) -> None:
    source.warnings.append(f"1 cut last line (line {line}) was left out")
