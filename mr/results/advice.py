"""What `fit`, `explain` and `tune` return."""

from typing import Literal

from pydantic import Field

from .base import Document, Environment, Model

Verdict = Literal["granted", "does_not_fit", "fragmentation", "split_blocks", "bins", "limit", "unknown"]
Objective = Literal["time", "memory"]


class SizeRange(Model):
    """Sizes that all pass, or all fail. One of them was replayed; a null `most_bytes` has no end."""

    replayed_bytes: int
    least_bytes: int
    most_bytes: int | None
    passed: bool


class Sizes(Model):
    smallest_bytes: int
    smallest_is_least: bool
    """Every smaller size is known to fail."""
    safe_bytes: int
    safe_basis: Literal["proved", "sampled"]
    safe_is_least: bool
    """The size just below it fails."""
    replays: int
    ranges: list[SizeRange] = Field(repr=False)


class GrantingSizes(Sizes):
    """With the requests that failed in the recording granted too."""

    request_bytes: int
    lower_bound: bool
    """The log ends at a failure, so the job may have gone on to need more."""


class Fit(Sizes, Document):
    kind: Literal["fit"] = "fit"
    environment: Environment
    trace: str
    resource: str
    size_means: Literal["pool size", "device capacity"]
    passes: int
    peak_live_bytes: int
    with_failed_requests: GrantingSizes | None
    spec: str
    """The resource at `safe_bytes`, or at the safe size with the failed requests if that is larger."""
    confirm_command: str | None
    notes: list[str]


class Blocker(Model):
    allocation: int
    size_bytes: int
    event: int
    age_events: int
    age_ns: int | None
    place: str | None
    site: str | None


class Remedy(Model):
    spec: str
    code: str


class MapBlock(Model):
    offset: int
    size_bytes: int
    born: int
    died: int
    allocation: int
    where: str
    blocks_request: bool


class AddressMap(Model):
    """The address space over time, with the ranges that were held laid end to end."""

    events: int
    span_bytes: int
    boundaries: list[int]
    occupancy: list[list[int]]
    """Percent in use, by row from the bottom and column from the left. It covers every block."""
    blocks: list[MapBlock]
    """The largest by area."""
    blocks_in_all: int


class Explanation(Document):
    kind: Literal["failure explanation"] = "failure explanation"
    environment: Environment
    trace: str
    source: Literal["recording", "replay"]
    allocator: str
    what_if: bool = False
    """The trace was recorded with another library's allocator."""
    reproduced: bool | None = None
    failed: bool
    event: int | None = None
    """Null when the resource could not even be built."""
    place: str | None = None
    site: str | None = None
    request_bytes: int
    live_bytes: int = 0
    reserved_bytes: int | None = None
    free_bytes: int | None = None
    largest_free_bytes: int | None = None
    parked_bytes: int | None = None
    verdict: Verdict
    summary: str
    blockers: list[Blocker] = []
    remedy: Remedy | None = None
    notes: list[str] = []
    address_map: AddressMap | None = Field(None, exclude=True, repr=False)


class Candidate(Model):
    spec: str
    code: str
    default: bool = False
    """RMM's default, for reference. Its memory is what `fit` finds for it, not the half device that it takes."""
    memory_bytes: int
    device_calls: int | None = None
    ns_per_op: float | None = None
    ns_range: tuple[float, float] | None = None
    gpu_ns_per_op: float | None = None
    gpu_ns_range: tuple[float, float] | None = None
    problem: str | None = None
    on_front: bool = False


class Gain(Model):
    over: str
    ratio: float | None
    """The default's figure over the winner's. Null if the default has none."""
    within_noise: bool


class Tuning(Document):
    kind: Literal["tuning"] = "tuning"
    environment: Environment
    confirmed_on: Environment | None
    trace: str
    objective: Objective
    peak_live_bytes: int
    lower_bound_bytes: int
    """What `cuda` needs."""
    best: Candidate
    gains: list[Gain]
    candidates: list[Candidate]
    notes: list[str]
