"""A cell: one resource on one trace with so many threads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..results.labels import cell_label
from ..results.model import Params, Result, Status, cell_key
from ..trace.model import Trace
from ..workloads.registry import WorkloadSpec

REPLAY = "trace"
"""The workload's name in the results of `replay`."""


@dataclass(frozen=True)
class Recorded:
    """A trace that was read or built beforehand."""

    name: str
    content: Trace

    @classmethod
    def of(cls, trace: Trace, name: str | None = None) -> "Recorded":
        if not len(trace):
            raise InputError(f"{trace.name} has only failed requests, and nothing to time; `mrbench explain` reads it")
        return cls(name or trace.name, trace)


@dataclass(frozen=True)
class Cell:
    resource: str
    source: WorkloadSpec | Recorded
    threads: int = 1
    touch: bool = False
    busy: bool = False

    @property
    def workload(self) -> str:
        return self.source.workload if isinstance(self.source, WorkloadSpec) else REPLAY

    @property
    def params(self) -> Params:
        own: Params = dict(self.source.params) if isinstance(self.source, WorkloadSpec) else {"file": self.source.name}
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
        return self.source.trace(self.threads) if isinstance(self.source, WorkloadSpec) else self.source.content

    def result(self, status: Status, **fields: Any) -> Result:
        if isinstance(self.source, WorkloadSpec):
            known: dict[str, Any] = {"operations": self.source.operations * self.threads}
        else:
            trace = self.source.content
            known = {"operations": len(trace) * self.threads, "job_ns": trace.origin and trace.origin.duration_ns}
        return Result(
            resource=self.resource, workload=self.workload, params=self.params, status=status, **known | fields
        )
