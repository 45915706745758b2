"""The timed passes of a cell, each paired with a baseline pass."""

import time
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from ..results.model import Failure
from ..results.timing import Timing, summarise
from ._loop import reference_ns
from .built_resource import BuiltResource
from .replayer import Replayer, ReplayPlan

FEWEST_PASSES = 3
"""In all, the first included. It is also the most that a cell slower than its budget gets."""
MOST_TIMED_PASSES = 500
"""More would grow the results file without narrowing what the machine's drift leaves open."""
_FEWEST_BASELINES = 7
_REFERENCE_TRIES = 3
"""The first finds its code out of the cache."""


class Failures:
    """Failed allocations, over all of a cell's passes."""

    def __init__(self, plan: ReplayPlan) -> None:
        self._sizes = plan.trace.size
        self.passes = self.total = self.in_first_failing_pass = 0
        self.first: Failure | None = None

    def note_pass(self, events: list[int]) -> None:
        self.passes += 1
        self.total += len(events)
        if events and self.first is None:
            self.in_first_failing_pass = len(events)
            event = min(events)
            self.first = Failure(event=event, size_bytes=int(self._sizes[event]), pass_number=self.passes)


class TimedPasses:
    """A pass is `prepare`, `run`, `finish`: apart, so that another harness can put its clock around `run`."""

    def __init__(self, built: BuiltResource, baseline: Replayer, failures: Failures, wanted: int) -> None:
        self._built, self._baseline, self._failures = built, baseline, failures
        self._connection = ExitStack()
        self.wanted = wanted
        """How many passes the budget is likely to hold."""
        self.fewest = max(FEWEST_PASSES - failures.passes, 1)
        self.samples: list[int] = []
        self.baseline_samples: list[int] = []
        self.references: list[int] = []
        self.device_calls: list[NDArray[np.int64]] = []
        """For each pass, the sizes of the device calls that it made, if those are recorded."""

    def prepare(self) -> None:
        self._connection.enter_context(self._built.replayer.connected())
        self._built.replayer.set_up()
        self._take_device_calls()

    def run(self) -> None:
        self.samples.append(self._built.replayer.run())

    def finish(self) -> None:
        self.references.append(min(reference_ns() for _ in range(_REFERENCE_TRIES)))
        self.device_calls.append(self._take_device_calls())
        self._failures.note_pass(self._built.replayer.failures)
        self._built.replayer.clear()
        self.disconnect()
        self.baseline_samples.append(self._baseline.whole_pass())

    def disconnect(self) -> None:
        self._connection.close()

    def _take_device_calls(self) -> NDArray[np.int64]:
        ledger = self._built.scope.ledger
        return ledger.take_entries()[:, 2] if ledger else np.zeros(0, dtype=np.int64)


Repeat = Callable[[TimedPasses, float], None]


def machine_speed(passes: TimedPasses, timing: Timing) -> list[float]:
    """The reference work's time that goes with the median pass. Pairing keeps the two in the same spell."""
    return [float(np.median(timing.samples_ns) / np.median(np.divide(passes.samples, passes.references)))]


def repeat_within_budget(passes: TimedPasses, budget_s: float) -> None:
    deadline = time.perf_counter() + budget_s
    took = 0.0
    while len(passes.samples) < passes.fewest or (
        passes.wanted > passes.fewest
        and len(passes.samples) < MOST_TIMED_PASSES
        and time.perf_counter() + took < deadline
    ):
        started = time.perf_counter()
        passes.prepare()
        passes.run()
        passes.finish()
        took = time.perf_counter() - started


def timing_of(plan: ReplayPlan, baseline: Replayer, samples: list[int], baseline_samples: list[int]) -> Timing:
    more = [baseline.whole_pass() for _ in range(_FEWEST_BASELINES - len(baseline_samples))]
    operations = (len(plan.trace) - plan.trace.timed_from) * plan.threads
    return summarise(baseline.driver, operations, samples, baseline_samples + more)
