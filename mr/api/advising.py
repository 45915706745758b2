"""`fit`, `explain` and `tune`. Each takes a trace, a trace file, or the keywords that name a workload."""

from typing import TypedDict, Unpack

from ..advise import fit as fitting
from ..advise import tune as tuning
from ..advise.explain_recorded import explain_recorded
from ..advise.explain_replay import explain_replay
from ..advise.subject import Subject
from ..devices.base import Device
from ..devices.detect import open_device
from ..measure.environment import describe_environment
from ..measure.sweep import Progress
from ..resources.registry import parse_resource
from ..results.advice import Explanation, Fit, Objective, Tuning
from ..specs import one_of, unknown_name
from .inputs import Size, TraceLike, as_subject, checked_count, checked_seconds

MOST_PASSES = 10_000


class AdviceOptions(TypedDict, total=False):
    """The keywords that the three share. Each means what its flag does."""

    workload: str | None
    numallocs: int | None
    maxsize: int | None
    seed: int | None
    max_usage: Size | None
    trace_device: int | None
    device: str | int
    capacity: Size | None
    budget: float | None
    progress: Progress | None


class _Question:
    def __init__(self, trace: TraceLike | None, options: AdviceOptions, default_budget_s: float) -> None:
        for key in options.keys() - AdviceOptions.__annotations__.keys():
            raise unknown_name("keyword", key, AdviceOptions.__annotations__)
        budget, capacity = options.get("budget"), options.get("capacity")
        self.budget_s = checked_seconds("the budget", default_budget_s if budget is None else budget)
        self.progress: Progress = options.get("progress") or (lambda step: None)
        # Replays are always simulated. A GPU gives the default capacity, and confirms `tune`'s finalists.
        chosen = open_device(options.get("device", "auto"))
        self.gpu = None if chosen.simulated else chosen
        self.simulated: Device = open_device("sim", chosen.capacity_bytes if capacity is None else capacity)
        self.subject: Subject = as_subject(
            trace,
            options.get("trace_device"),
            options.get("workload"),
            self.simulated.capacity_bytes,
            options.get("numallocs"),
            options.get("maxsize"),
            options.get("seed"),
            options.get("max_usage"),
        )


def fit(
    trace: TraceLike | None = None, resource: str = "pool", *, passes: int = 1, **options: Unpack[AdviceOptions]
) -> Fit:
    """The smallest size that passes, and the size from which no larger one fails."""
    spec, passes = parse_resource(resource), checked_count("passes", passes, MOST_PASSES)
    asked = _Question(trace, options, fitting.DEFAULT_BUDGET_S)
    return fitting.fit(asked.subject, spec, asked.simulated, passes, asked.budget_s, asked.progress)


def explain(
    trace: TraceLike | None = None,
    resource: str | None = None,
    *,
    event: int | None = None,
    **options: Unpack[AdviceOptions],
) -> Explanation:
    """Why a request failed: in the recording or, given a resource, in a replay."""
    spec = parse_resource(resource or "pool")
    asked = _Question(trace, options, fitting.DEFAULT_BUDGET_S)
    origin = asked.subject.trace.origin
    if resource is None and origin and origin.address is not None:
        known = None if options.get("capacity") is None else asked.simulated.capacity_bytes
        return explain_recorded(asked.subject, event, known, describe_environment(asked.simulated))
    return explain_replay(asked.subject, spec, asked.simulated, event, asked.budget_s)


def tune(trace: TraceLike | None = None, *, objective: Objective = "time", **options: Unpack[AdviceOptions]) -> Tuning:
    """The best resource and settings found for a trace."""
    goal: Objective = "time" if one_of("time", "memory")(objective) == "time" else "memory"
    asked = _Question(trace, options, tuning.DEFAULT_BUDGET_S)
    return tuning.Tuner(asked.subject, asked.simulated, asked.gpu, goal, asked.budget_s, asked.progress).tune()
