"""A cell: one resource on one trace with so many threads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..results.labels import cell_label
from ..results.model import Params, Result, Status, cell_key
from ..trace.edits import without_origin
from ..trace.model import Trace
from ..workloads.registry import Point

REPLAY = "trace"
"""The workload's name in the results of `replay`."""


@dataclass(frozen=True)
class Recorded:
    """A trace that was read or built beforehand, with what its results need to know of its origin."""

    name: str
    content: Trace
    job_ns: int | None

    @classmethod
    def of(cls, trace: Trace, name: str | None = None) -> "Recorded":
        return cls(name or trace.name, without_origin(trace), trace.origin.duration_ns if trace.origin else None)


@dataclass(frozen=True)
class Cell:
    resource: str
    source: Point | Recorded
    threads: int = 1
    touch: bool = False
    busy: bool = False

    @property
    def workload(self) -> str:
        return self.source.workload if isinstance(self.source, Point) else REPLAY

    @property
    def params(self) -> Params:
        own: Params = dict(self.source.params) if isinstance(self.source, Point) else {"file": self.source.name}
        if "file" in own:
            own["file"] = Path(str(own["file"])).name
        conditions: Params = {"threads": self.threads, "load": "busy" if self.busy else "idle"}
        return own | conditions | ({"touch": True} if self.touch else {})

    @property
    def key(self) -> tuple[object, ...]:
        return cell_key(self.resource, self.workload, self.params)

    @property
    def label(self) -> str:
        return f"{self.resource} on {cell_label(self.workload, self.params)}"

    def trace(self) -> Trace:
        return self.source.trace(self.threads) if isinstance(self.source, Point) else self.source.content

    def result(self, status: Status, **fields: Any) -> Result:
        if isinstance(self.source, Point):
            known: dict[str, Any] = {"operations": self.source.operations * self.threads}
        else:
            known = {"operations": len(self.source.content) * self.threads, "job_ns": self.source.job_ns}
        return Result(
            resource=self.resource, workload=self.workload, params=self.params, status=status, **known | fields
        )
