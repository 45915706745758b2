"""Checks on the numbers that callers give."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import TypeVar

from .errors import InputError

T = TypeVar("T")
MOST_SECONDS = 7 * 86_400


def listed(value: T | Iterable[T] | None) -> list[T]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def checked_count(name: str, value: int, most: int) -> int:
    if not isinstance(value, int) or not 1 <= value <= most:
        raise InputError(f"{name} should be a whole number from 1 to {most:,}, not {value!r}")
    return value


def checked_seconds(name: str, value: float) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or not 0 < value <= MOST_SECONDS:
        raise InputError(f"{name} should be above 0 and at most {MOST_SECONDS:,} seconds, not {value!r}")
    return value
