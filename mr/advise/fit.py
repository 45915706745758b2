"""`fit`: the memory that each resource needs for one trace, or for all of several."""

from collections.abc import Sequence

from ..devices.simulated.device import DEFAULT_CAPACITY
from ..errors import InputError, RunError, Unsupported
from ..measure.demand import demand_of
from ..measure.environment import describe_environment
from ..measure.single_pass import cannot_advise
from ..resources.kind import ResourceSpec
from ..resources.registry import default_of
from ..results.advice import Fit, GrantingSizes, ResourceFit
from ..results.findings import Exceeds, Finding, Remark
from ..trace.edits import repeated, with_requests
from ..units import exact_size
from .common_gpus import CONTEXT_BYTES, gpus_that_hold
from .named_trace import NamedTrace
from .own_allocator import own_allocator, with_margin
from .replays import Replays
from .size_search import SizeSearch

DEFAULT_BUDGET_S = 30.0
_SEARCH_SHARE = 0.9
"""The rest of the budget is for the last replays, which confirm the answers."""


class Fitter:
    def __init__(
        self, files: Sequence[NamedTrace], asked: Sequence[ResourceSpec], passes: int, replays: Replays
    ) -> None:
        self._files, self._asked, self._passes, self._replays = files, asked, passes, replays
        self._largest = max(files, key=lambda named: named.trace.peak_live_bytes)
        owns = [own_allocator(named, asked, replays) for named in files]
        self._own = max(owns, key=lambda own: (own.problem is not None, own.margin))
        self._margin = self._own.margin if self._own.poor_match else 0
        self._failures = [failure for named in files for failure in named.failures]
        traces = [repeated(named.trace, passes) for named in files]
        self._peak_live_bytes = max(trace.peak_live_bytes for trace in traces)
        self._granting = [with_requests(trace, named.failures) for trace, named in zip(traces, files, strict=True)]
        self._granting = [trace for trace in self._granting if len(trace)]
        self._traces = [trace for trace in traces if len(trace)] or self._granting
        if not self._traces:
            raise InputError(f"{files[0].label} has no request that any device could grant")
        self._findings: list[Finding] = list(self._own.findings)

    def fit(self) -> Fit:
        own, default = self._own.runnable, default_of(None)
        specs = self._asked or list({s.text: s for s in (*own.kind.usual_choices(own), default)}.values())
        fits = [self._fit(spec, 1 / (len(specs) - index)) for index, spec in enumerate(specs)]
        first = fits[0 if self._asked else [spec.text for spec in specs].index(default.text)]
        if self._passes > 1:
            self._findings.append(Remark(code="confirms_one_pass"))
        several = len(self._files) > 1
        return Fit(
            **dict(first),
            environment=describe_environment(self._replays.device),
            trace=", ".join(named.label for named in self._files),
            passes=self._passes,
            resources=fits,
            fidelity=self._own.fidelity,
            margin=self._margin,
            context_bytes=CONTEXT_BYTES,
            findings=[*self._findings, Remark(code="leave_room")],
            warnings=[f"{n.label}: {text}" if several else text for n in self._files for text in n.trace.warnings],
        )

    def _fit(self, asked: ResourceSpec, share: float) -> ResourceFit:
        replays, kind = self._replays, asked.kind
        spec = kind.from_empty(asked, demand_of(self._largest.trace))
        budget_s = share * (replays.left_s - (1 - _SEARCH_SHARE) * replays.budget_s) / (2 if self._failures else 1)
        try:
            search = SizeSearch(replays, spec, self._traces, budget_s)
            sizes, granting = search.sizes(), None
            if self._failures:
                granting = GrantingSizes(
                    **dict(SizeSearch(replays, spec, self._granting, budget_s).sizes()),
                    request_bytes=max(failure.size for failure in self._failures),
                    lower_bound=any(failure.outcome == "log_ends" for failure in self._failures),
                )
        except Unsupported as reason:
            raise cannot_advise(asked, reason) from None
        size = max(sizes.safe_bytes, (granting or sizes).safe_bytes)
        if size != sizes.safe_bytes and not search.passes(size):
            raise RunError(f"{asked.text} has no size that is known to pass both with and without the failed requests")
        unfinished = not sizes.safe_is_least if sizes.safe_basis == "proved" else search.is_rough(sizes.safe_bytes)
        self._remark(asked, search.streams_folded, unfinished, size)
        recommended = with_margin(size, self._margin)
        what_if = any(named.is_what_if(kind) for named in self._files)
        return ResourceFit(
            **dict(sizes),
            resource=asked.text,
            size_means=kind.size_means,
            peak_live_bytes=self._peak_live_bytes,
            with_failed_requests=granting,
            spec=spec.sized(size).text,
            confirm_command=self._confirm_command(spec, size) if self._peak_live_bytes else None,
            what_if=what_if,
            as_recorded=spec.text == self._own.settings.text and spec.text != self._own.spec.text,
            release=kind.release(spec.options),
            recommended_bytes=recommended,
            gpus=gpus_that_hold(recommended),
        )

    def _confirm_command(self, spec: ResourceSpec, size: int) -> str | None:
        """A GPU cannot be made smaller, so a size that is the device's is confirmed on the simulated one."""
        fits_by_default = spec.kind.sized(size) and size <= min(DEFAULT_CAPACITY, self._replays.device.capacity_bytes)
        device = () if fits_by_default else ("--device", "sim", "--capacity", exact_size(size))
        settles = spec.kind.passes_to_settle(spec.options, demand_of(self._largest.trace))
        return self._largest.command("-r", spec.sized(size).text, *device, *([] if settles else ["--profile"]))

    def _remark(self, spec: ResourceSpec, folded: bool, unfinished: bool, size: int) -> None:
        capacity = self._replays.device.capacity_bytes
        remarks: list[tuple[bool, Finding]] = [
            (folded, Remark(code="streams_folded")),
            (unfinished, Remark(code="safe_size_not_narrowed")),
            (size > capacity, Exceeds(code="size_exceeds_device", needed_bytes=size, available_bytes=capacity)),
            (spec.kind.is_sized(spec.given), Remark(code="size_options_ignored")),
            (spec.kind.direct, Remark(code="driver_rounds_up")),
        ]
        self._findings += [remark for holds, remark in remarks if holds and remark not in self._findings]
