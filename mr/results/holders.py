"""Which lines of code hold the memory."""

from typing import Literal

from .base import Model

Unnamed = Literal["older", "no_stack", "pending"]
UNNAMED_SITES: dict[Unnamed, str] = {
    "older": "(older than the recording, no stack)",
    "no_stack": "(no stack recorded)",
    "pending": "(freed, waiting for another stream)",
}


class Site(Model):
    site: str
    """`file:line`, an autograd node or operator, or one of `UNNAMED_SITES`."""
    function: str | None = None

    def __str__(self) -> str:
        return self.site + f" in {self.function}" * bool(self.function)


class Holder(Site):
    bytes: int
    allocations: int


class Leak(Site):
    """A site whose live bytes rise from one iteration to the next."""

    bytes_per_iteration: int
    first_bytes: int
    last_bytes: int


class Iterations(Model):
    count: int
    marker: str
    """The allocation that is taken to start each one."""


def has_sites(holders: list[Holder]) -> bool:
    return any(each.site not in (UNNAMED_SITES["older"], UNNAMED_SITES["no_stack"]) for each in holders)
