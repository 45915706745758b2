"""Untimed single passes, each in a worker. Advice is made of these."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ..devices import toolchain
from ..devices.base import Device
from ..errors import InputError, RunError, Unsupported
from ..measure_options import MeasureOptions
from ..resources.kind import Kind, ResourceSpec, SizeRule
from ..results.fidelity import Fidelity
from ..specs import Values
from ..trace.model import Trace
from .built_resource import BuiltResource, DoesNotFit, build_resource
from .demand import demand_of
from .fidelity import fidelity_of
from .placement import Placement, observe
from .replayer import ReplayPlan
from .workers import Workers

_STRETCH = 2000


@dataclass(frozen=True)
class Outcome:
    failures: list[int]
    """The events that failed."""
    built: bool = True
    """False if the device ran out while the resource was being built."""
    finished: bool = True
    """False if it was stopped at its time limit."""
    settings: Values | None = None
    peak_reserved_bytes: int = 0
    device_calls: int = 0
    refused_bytes: int = 0
    """What it last asked the device for in vain, during the last event."""
    bin_refused_bytes: int = 0
    """The same of its bins, and the pool beneath them."""
    streams_folded: bool = False
    fidelity: Fidelity | None = None
    alike: tuple[int, int | None] | None = None
    """The least and greatest size that would have had the same outcome, if that is known."""
    needed_bytes: int = 0
    """No smaller size can pass."""
    placement: Placement | None = None

    @property
    def passed(self) -> bool:
        return self.built and self.finished and not self.failures


class SinglePasses:
    def __init__(self) -> None:
        self._workers = Workers((".single_pass",), MeasureOptions.timeout)
        self._workers.importing(Kind.imports).start()
        self._compiling_s = 0.0

    @property
    def preparing_s(self) -> float:
        """The time so far that went on starting workers and compiling adapters, and not on passes."""
        return self._workers.starting_s + self._compiling_s

    def run(
        self,
        spec: ResourceSpec,
        device: Device,
        trace: Trace,
        *,
        to_the_end: bool = False,
        placement: bool = False,
        limit_s: float | None = None,
    ) -> Outcome:
        """It stops at the first failure unless `to_the_end`. Raises Unsupported if the resource cannot run."""
        worker, reuse = self._workers.importing(spec.kind.imports), not spec.kind.one_per_process
        try:
            outcome, compiling_s = worker.call(
                _replay_in_worker, spec, device, to_the_end, placement, limit_s, shared=trace, reuse=reuse
            )
        except RunError as error:
            raise RunError(f"replaying on {spec.kind.name} failed: {error}") from None
        self._compiling_s += compiling_s
        if isinstance(outcome, Unsupported):
            raise outcome
        return outcome

    def close(self) -> None:
        self._workers.close()


def cannot_advise(spec: ResourceSpec, reason: Unsupported) -> InputError:
    return InputError(f"{spec.text} cannot be replayed on the simulated device: {reason}")


def _replay_in_worker(
    trace: Trace, spec: ResourceSpec, device: Device, to_the_end: bool, placement: bool, limit_s: float | None
) -> tuple[Outcome | Unsupported, float]:
    """Also gives the seconds spent compiling, even if the resource turns out to be unsupported."""
    compiled_s = toolchain.seconds_compiling
    outcome: Outcome | Unsupported
    try:
        outcome = replay_once(trace, spec, device, to_the_end, placement, limit_s)
    except Unsupported as reason:
        outcome = reason
    return outcome, toolchain.seconds_compiling - compiled_s


def replay_once(
    trace: Trace,
    spec: ResourceSpec,
    device: Device,
    to_the_end: bool = False,
    placement: bool = False,
    limit_s: float | None = None,
) -> Outcome:
    """One pass in this process."""
    demand = demand_of(trace)
    settings, rule = spec.resolve(device, demand), spec.kind.size_rule(spec.options, demand)
    try:
        with build_resource(spec.kind, settings, ReplayPlan(trace, device), watch_inner=True) as built:
            if built.scope.ledger is None:
                raise Unsupported("it takes no memory from the device that mrbench gives it")
            built.replayer.stop_at_failure = not to_the_end
            with built.replayer.connected():
                built.replayer.set_up()
                deadline = time.monotonic() + (limit_s or 0)
                for end in range(trace.timed_from + _STRETCH, len(trace) if limit_s else 0, _STRETCH):
                    built.replayer.run(end)
                    if time.monotonic() > deadline:
                        return Outcome([], finished=False)
                built.replayer.run()
            built.scope.raise_fault()
            outcome = replace(_outcome(built, spec, trace, rule, device.capacity_bytes), settings=settings)
    except DoesNotFit as refusal:
        alike = None if rule == "unknown" else (0, device.capacity_bytes)
        return Outcome([], built=False, settings=settings, refused_bytes=refusal.refused_bytes, alike=alike)
    return replace(outcome, placement=outcome.placement if placement else None)


def _outcome(built: BuiltResource, spec: ResourceSpec, trace: Trace, rule: SizeRule, capacity: int) -> Outcome:
    ledger, inner, failures = built.scope.ledger, built.scope.inner_ledger, built.replayer.failures
    assert ledger is not None
    placement = observe(built, trace)
    alike: tuple[int, int | None] | None = None
    needed = 0
    if rule == "best_fit":
        alike = placement.same_for_sizes()
        needed = 0 if failures else int(np.cumsum(placement.pool[:, 2]).max())
    elif rule == "same_requests":
        alike = (0, capacity) if failures else (ledger.peak_bytes, None)
    elif rule in ("same_until_refused", "similar_until_refused"):
        alike = (ledger.peak_bytes, ledger.least_refused_total and ledger.least_refused_total - 1)
    return Outcome(
        failures,
        peak_reserved_bytes=ledger.peak_bytes,
        device_calls=ledger.grants,
        refused_bytes=ledger.last_refused_bytes if failures and ledger.last_refused_at == failures[-1] else 0,
        bin_refused_bytes=inner.last_refused_bytes if inner else 0,
        streams_folded=trace.streams > 1 and not any(built.replayer.streams),
        fidelity=fidelity_of(spec, trace, built.replayer.threads[0].pointers, ledger.peak_bytes),
        alike=alike,
        needed_bytes=needed,
        placement=placement,
    )
