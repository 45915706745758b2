"""A document as headings, sentences and tables, before it becomes terminal text, Markdown or HTML."""

from dataclasses import dataclass, field
from typing import Literal

from ..units import format_bytes, format_ns

MISSING = "-"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "strong", "note"] = "plain"


@dataclass(frozen=True)
class Code:
    """To be copied, so never wrapped."""

    text: str


@dataclass(frozen=True)
class Number:
    text: str
    value: float | None
    """What it sorts by."""


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[list[str | Number]]
    spare: frozenset[str] = field(default_factory=frozenset)
    """Columns that a narrow terminal does without."""

    def is_numeric(self, column: int) -> bool:
        return any(isinstance(row[column], Number) for row in self.rows)


Page = list[Heading | Text | Code | Table]


def table_of(rows: list[dict[str, str | Number]], spare: tuple[str, ...] = ()) -> Table:
    """Leaves out the columns that are empty in every row."""
    columns = [name for name in rows[0] if any(text_of(row[name]) not in ("", MISSING) for row in rows)]
    return Table(columns, [[row[name] for name in columns] for row in rows], frozenset(spare))


def text_of(cell: str | Number) -> str:
    return cell if isinstance(cell, str) else cell.text


def printable(text: str) -> str:
    """Names come from users' files, so control characters are shown and not obeyed."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def size(value: int | None, before: str = "", after: str = "") -> Number:
    return Number(MISSING if value is None else f"{before}{format_bytes(value)}{after}", value)


def duration(nanoseconds: float | None) -> Number:
    return Number(MISSING if nanoseconds is None else format_ns(nanoseconds), nanoseconds)


def count(value: int | None) -> Number:
    return Number(MISSING if value is None else f"{value:,}", value)


def times(ratio: float) -> str:
    return (
        f"{ratio:,.0f}x"
        if ratio >= 99.5
        else f"{ratio:.2g}x"
        if ratio < 0.1
        else f"{ratio:.{1 if ratio >= 10 else 2}f}x"
    )


def sentence(text: str) -> str:
    """Leaves a spec, a flag or a file's name at the start as it is."""
    first = text.split(" ", 1)[0].rstrip(":,")
    start = text[0].upper() if first.isalpha() else text[0]
    return start + text[1:] + ("" if text.endswith(".") else ".")


def notes(texts: list[str]) -> Page:
    return [Text(sentence(text), "note") for text in dict.fromkeys(texts) if text]
