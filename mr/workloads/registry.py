"""The workloads by name, and a request for one turned into the points of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from ..errors import InputError
from ..specs import Values, join_spec, parse_options, split_spec, unknown_name, with_defaults
from ..trace.model import Trace, check_length
from ..units import MIB
from .base import Axis
from .graph import GRAPH
from .holes import HOLES
from .loader import LOADER
from .multi_stream import MULTI_STREAM
from .random import RANDOM

WORKLOADS = {workload.name: workload for workload in (RANDOM, HOLES, GRAPH, LOADER, MULTI_STREAM)}

_RMM_USAGE_CAP = 16_000 * MIB
_DEVICE_PERCENT = 40
"""Keeps the default cap inside the default pool, which is half of free memory."""


@dataclass(frozen=True)
class WorkloadSpec:
    """A workload with every option settled."""

    workload: str
    params: Values

    def trace(self, copies: int = 1) -> Trace:
        """One of `copies` traces that run at once and share the usage cap."""
        params = dict(self.params)
        if "max_usage" in params:
            params["max_usage"] //= copies
        return WORKLOADS[self.workload].generate(params)

    @property
    def operations(self) -> int:
        return WORKLOADS[self.workload].operations(self.params)

    @property
    def spec(self) -> str:
        options = WORKLOADS[self.workload].options
        changed = {o.name: self.params.get(o.name) for o in options if self.params.get(o.name) != o.default}
        return join_spec(self.workload, options, changed)


def sweep_specs(
    spec: str,
    capacity: int,
    counts: Sequence[int] = (),
    sizes: Sequence[int] = (),
    seed: int | None = None,
    max_usage: int | str | None = None,
    *,
    sweep: bool = True,
) -> list[WorkloadSpec]:
    """An axis given as 0 is swept. One left out is swept too, or else takes its usual value."""
    name, pairs = split_spec(spec)
    if name not in WORKLOADS:
        raise unknown_name("workload", name, WORKLOADS)
    workload = WORKLOADS[name]
    unused = workload.unused(pairs)
    options = [option for option in workload.options if option.name not in unused]
    known = {option.name for option in options}
    for key in pairs.keys() & unused:
        raise InputError(f"{key} does not apply to the workload {spec!r}")

    choices: dict[str, Sequence[object]] = {key: [value] for key, value in pairs.items()}
    flags: list[tuple[str, Axis | None, Sequence[object]]] = [
        ("-n", workload.count_axis, counts),
        ("-m", workload.size_axis, sizes),
        ("--seed", Axis("seed", ()), [] if seed is None else [seed]),
        ("--max-usage", Axis("max_usage", ()), [] if max_usage is None else [max_usage]),
    ]
    for flag, axis, values in flags:
        if axis is None or axis.option not in known:
            if values:
                raise InputError(f"{flag} does not apply to the workload {spec!r}")
        elif axis.option in pairs:
            if values:
                raise InputError(f"{axis.option} is given twice: by {flag} and in {spec!r}")
        elif axis.sweep:
            values = values or [0 if sweep else axis.sweep[0 if flag == "-n" else -1]]
            choices[axis.option] = [v for value in values for v in ([value] if value else axis.sweep)]
        elif values:
            choices[axis.option] = values
    if "max_usage" in known:
        choices.setdefault("max_usage", [min(_RMM_USAGE_CAP, capacity * _DEVICE_PERCENT // 100) or 1])

    points = []
    for chosen in product(*(dict.fromkeys(values) for values in choices.values())):
        params = with_defaults(options, parse_options(name, options, dict(zip(choices, chosen, strict=True))))
        points.append(WorkloadSpec(name, {key: value for key, value in params.items() if value is not None}))
        check_length(points[-1].operations, f"the {name} workload")
    return points
