"""Call stacks, and which of their frames is the user's."""

from typing import NamedTuple

_LIBRARY_FOLDERS = ("site-packages", "dist-packages", "/torch/", "/lib/python")
_MAX_SITE_LENGTH = 200


class Frame(NamedTuple):
    file: str
    line: int
    function: str


Stack = tuple[Frame, ...]
"""The innermost frame first."""


def site_of(stack: Stack) -> str | None:
    """The innermost line of the user's own code, or failing that of any Python code."""
    python = [frame for frame in stack if frame.file.endswith(".py") or frame.file.startswith("<ipython")]
    if not python:
        return None
    frame = next((f for f in python if not any(folder in f.file for folder in _LIBRARY_FOLDERS)), python[0])
    return (f"{frame.file}:{frame.line}" + (f" in {frame.function}" if frame.function else ""))[-_MAX_SITE_LENGTH:]
