"""`fit`: the memory that a resource needs for a trace."""

import time

from ..devices.base import Device
from ..measure.environment import describe_environment
from ..measure.sweep import Progress, Step
from ..resources.registry import ResourceSpec
from ..results.advice import Fit, GrantingSizes, Sizes
from ..trace.edits import repeated, with_requests
from ..trace.model import Trace
from ..units import format_bytes
from .size_search import SizeSearch, sized
from .subject import FOLDED, Subject

DEFAULT_BUDGET_S = 30.0


def fit(subject: Subject, spec: ResourceSpec, device: Device, passes: int, budget_s: float, progress: Progress) -> Fit:
    started, failures = time.monotonic(), subject.failures

    def search(trace: Trace) -> Sizes:
        def report() -> None:
            progress(Step(time.monotonic() - started, budget_s, f"replaying {spec.text} at different sizes"))

        return SizeSearch(spec, trace, budget_s / (2 if failures else 1), report).sizes()

    trace = repeated(subject.trace, passes)
    sizes, granting = search(trace), None
    if failures:
        granting = GrantingSizes(
            **dict(search(with_requests(trace, failures))),
            request_bytes=max(failure.size for failure in failures),
            lower_bound=any(failure.outcome == "log_ends" for failure in failures),
        )
    answer = sized(spec, max(sizes.safe_bytes, (granting or sizes).safe_bytes)).text
    # A second pass finds the bins already grown, which is not the job that was fitted.
    once = () if spec.kind.name == "pool" else ("--profile",)
    return Fit(
        **dict(sizes),
        environment=describe_environment(device),
        trace=subject.label,
        resource=spec.text,
        size_means="pool size" if spec.kind.best_fit_pool else "device capacity",
        passes=passes,
        peak_live_bytes=trace.peak_live_bytes,
        with_failed_requests=granting,
        spec=answer,
        confirm_command=subject.command("-r", answer, "--device", "0", *once),
        notes=_notes(subject, spec, device, sizes, granting, passes),
    )


def _notes(
    subject: Subject, spec: ResourceSpec, device: Device, sizes: Sizes, granting: Sizes | None, passes: int
) -> list[str]:
    notes = list(subject.trace.warnings)
    if subject.trace.streams > 1:
        notes.append(f"nothing here is proved: {FOLDED}")
    if spec.kind.best_fit_pool and spec.given.keys() & {"initial", "max"}:
        notes.append("initial and max were set aside: each size tried was both")
    if spec.kind.direct:
        notes.append("this is a lower bound: the driver rounds requests up")
    if not sizes.safe_is_least and sizes.safe_basis == "proved":
        notes.append("the budget ran out before the safe size was narrowed down; a larger --budget may lower it")
    if (needed := (granting or sizes).safe_bytes) > device.capacity_bytes:
        notes.append(f"{format_bytes(needed)} is more than the device's {format_bytes(device.capacity_bytes)}")
    if passes > 1:
        notes.append("the command that confirms it frees leftovers between passes, so it checks one pass only")
    return [*notes, "leave room beside it: the CUDA context and other libraries need device memory too"]
