"""A trace file's bytes: unpacked if gzipped, and never more than the limit."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import PathLike, explained
from ..units import KIB, format_bytes

HEAD_BYTES = 64 * KIB
"""A format, and a table's header, must show within this much of the file."""


class Source:
    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.name = self.path.name
        self.warnings: list[str] = []
        with explained("read", path):
            if self.path.exists() and not (self.path.is_file() or self.path.is_dir()):
                raise InputError(f"cannot read {path}: it is a pipe or a device; save the trace to a file")
            with self.path.open("rb") as file:
                self.gzipped = file.read(2) == b"\x1f\x8b"
        with self.open(None) as stream:
            self.head = stream.read(HEAD_BYTES)
        self.warnings.clear()

    @cached_property
    def encoding(self) -> str:
        return json.detect_encoding(self.head).removesuffix("-sig")

    @cached_property
    def head_lines(self) -> list[str]:
        text = self.head.decode(self.encoding, errors="replace").lstrip("\ufeff")
        return [line.rstrip("\n") for line in io.StringIO(text, newline=None)]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: {problem}")

    @contextmanager
    def open(self, limit: int | None) -> Iterator[io.BufferedReader]:
        with explained("read", self.path):
            if limit is not None and self.path.stat().st_size > limit:
                raise self.error(f"the file is above the limit of {format_bytes(limit)} for its format")
            with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
                yield io.BufferedReader(_Limited(self, file, limit)) if self.gzipped else file  # type: ignore[misc]


class _Limited(io.RawIOBase):
    def __init__(self, source: Source, file: Any, limit: int | None) -> None:
        self._source, self._file, self._limit = source, file, limit
        self._ended = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = 0 if self._ended else int(self._file.readinto1(buffer))
        except EOFError:
            self._source.warnings.append("the gzip data is cut short; what came before the cut was read")
            self._ended, count = True, 0
        except (zlib.error, gzip.BadGzipFile) as error:
            raise self._source.error(f"the gzip data is damaged ({error})") from None
        if self._limit is not None and self._file.tell() > self._limit:
            raise self._source.error(f"unpacked, it is above the limit of {format_bytes(self._limit)}")
        return count
