"""A trace that advice is about, with the name and the command by which the user knows it."""

import os
import shlex
from dataclasses import dataclass

from ..resources.kind import Kind
from ..trace.model import Trace
from ..trace.origin import FailedRequest
from ..units import MAX_BYTES


def _quoted(word: str) -> str:
    """For a POSIX shell. A name that cannot be printed is spelled by its bytes."""
    return (
        shlex.quote(word)
        if word.isprintable()
        else "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(word)) + "'"
    )


@dataclass(frozen=True)
class NamedTrace:
    trace: Trace
    label: str
    arguments: tuple[str, ...] | None
    """Those with which mrbench measures it, if it came from a file or a workload."""

    def command(self, *options: str) -> str | None:
        return " ".join(map(_quoted, ["mrbench", *self.arguments, *options])) if self.arguments else None

    @property
    def library(self) -> str | None:
        """The one that made the recording."""
        return self.trace.origin.allocator if self.trace.origin else None

    def is_what_if(self, kind: Kind) -> bool:
        return self.library not in (None, kind.library)

    @property
    def failures(self) -> list[FailedRequest]:
        """Those that can be replayed. A size beyond any device is a bug in the program, not a lack of memory."""
        recorded = self.trace.origin.failures if self.trace.origin else ()
        return [failure for failure in recorded if 0 < failure.size <= MAX_BYTES // 4]

    @property
    def fatal_failures(self) -> list[FailedRequest]:
        return [failure for failure in self.failures if failure.outcome == "log_ends"]
