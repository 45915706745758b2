"""Paired timing: the resources on one trace stay resident, each in its own process, and take turns on one core.

A shared machine's speed drifts by tens of percent over seconds, but hardly from one turn to the next.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..errors import RunError
from ..results.labels import default_baseline
from ..results.model import Result
from ..results.phases import Phase
from ..results.ratios import Ratio
from .measurement import Job, cell_phases, measure_paired
from .passes import MOST_TIMED_PASSES
from .slices import Slices, log_ratio
from .turns import FINISH, RELEASE, Offer, Pin, Turn
from .worker import Task, Waiting
from .workers import Child, Workers

SLICE_NS = 5e6
"""Short beside the drift."""
_WHOLE_PASS_NS = 2 * SLICE_NS
"""A shorter pass is not cut, and follows an untimed one. After another process's turn it would be up to a third slower
than it is when passes follow each other, as the CPU's caches and predictors would be cold.
"""
_SAME_STRETCHES = 2
"""Resources within this factor of each other's speed cut the trace at the same events."""
_LONG_PASS_S = 2
"""One such pass has enough slices for an interval."""
_ENOUGH_TO_JUDGE = 0.3
_FEWEST_TURNS, _FEWEST_WHOLE_PASSES, _VISITS = 6, 2, 5


class PairedResults(NamedTuple):
    results: list[tuple[Result, Phase]]
    """In the order of the jobs."""
    ratios: list[Ratio]


@dataclass
class _Resident:
    job: Job
    child: Child | None = None
    outcome: tuple[Result, Phase] | None = None
    """Once it has finished, or died."""
    stretches: int = 1
    turns: int = 0
    warm_caches: bool = False
    slices: list[tuple[float, float]] = field(default_factory=list)
    """The round and the nanoseconds of each."""

    def start(self, workers: Workers) -> Any:
        try:
            self.child = workers.importing(self.job.spec.kind.imports, self.job.interpreter).fork()
        except RunError as error:
            return self._fail(error)
        return self.ask(Task(measure_paired, None, (self.job,)))

    def ask(self, request: object) -> Any:
        """Its answer, or None if it has ended."""
        if self.outcome or not self.child:
            return None
        try:
            self.child.send(request)
            if isinstance(reply := self.child.receive(), Waiting):
                return reply.message
            self.outcome = reply
        except RunError as error:
            self._fail(error)
        return self.close()

    def take_turn(self, number: int) -> Any:
        return self.ask(Turn(number % self.stretches, self.stretches, self.warm_caches))

    def close(self) -> None:
        if self.child:
            self.child.close()

    def _fail(self, error: RunError) -> None:
        self.outcome = self.job.cell.result("error", reason=str(error)), cell_phases().tree()


def measure_in_pairs(
    workers: Workers,
    jobs: Sequence[Job],
    baseline: str | None,
    core: int,
    rendezvous: Callable[[], None] = lambda: None,
    announce: Callable[[str, float | None], None] = lambda doing, left_s: None,
) -> PairedResults:
    """All jobs have the same trace. `announce` is told what is happening and, once it is known, the seconds left."""
    residents = [_Resident(job) for job in jobs]
    with ExitStack() as stack:
        ready: list[tuple[_Resident, Offer]] = []
        for resident in residents:
            stack.callback(resident.close)
            announce(resident.job.cell.label, None)
            if offer := resident.start(workers):
                ready.append((resident, offer))
        rendezvous()
        if ready:
            _time_in_turn(ready, core, announce)
        for resident in residents:
            resident.ask(FINISH)
    outcomes = [each.outcome for each in residents if each.outcome]
    return PairedResults(outcomes, _ratios(residents, baseline))


def _time_in_turn(ready: list[tuple[_Resident, Offer]], core: int, announce: Callable[[str, float], None]) -> None:
    residents, job = [resident for resident, _ in ready], ready[0][0].job
    together = not job.cell.busy and job.device.holds_together([offer.reserved_bytes for _, offer in ready])
    # Threads would have to wait for each other at the end of every slice.
    _share_out(ready, job.options.budget, sliced=together and job.cell.one_thread and len(ready) > 1)
    if job.cell.one_thread and not job.cell.busy:
        for resident in residents:
            resident.ask(Pin(core))
    seconds = sum(offer.pass_s * each.turns / each.stretches * (1 + each.warm_caches) for each, offer in ready)
    doing, started = f"timing {job.cell.trace_label}", time.monotonic()
    # A pool slows down as it fills, so part of a pass says little about the rest.
    whole_pass = max(_ENOUGH_TO_JUDGE, *(each.stretches / each.turns for each in residents))

    def progress(share: float) -> None:
        elapsed = time.monotonic() - started
        at_this_pace = elapsed * (1 - share) / share if share > _ENOUGH_TO_JUDGE else 0
        announce(doing, at_this_pace if share > whole_pass else max(at_this_pace, seconds - elapsed))

    (_in_rounds if together else _in_visits)(residents, progress)


def _share_out(ready: list[tuple[_Resident, Offer]], budget_s: float, sliced: bool) -> None:
    """Sets how each resource cuts a pass, and how many turns it gets."""
    pace: Offer | None = None
    for resident, offer in sorted(ready, key=lambda pair: -pair[1].pass_ns):
        if pace is None or offer.pass_ns * _SAME_STRETCHES < pace.pass_ns:
            pace = offer
        resident.warm_caches = pace.pass_ns < _WHOLE_PASS_NS
        resident.stretches = (
            min(math.ceil(pace.pass_ns / SLICE_NS), pace.events) if sliced and not resident.warm_caches else 1
        )
        if resident.stretches == 1 and not resident.warm_caches:
            fewest = _FEWEST_WHOLE_PASSES
        else:
            fewest = max(math.ceil(_FEWEST_TURNS / resident.stretches), 1 if pace.pass_s > _LONG_PASS_S else 2)
        passes = round(budget_s / (pace.pass_s * (1 + resident.warm_caches)))
        resident.turns = resident.stretches * min(max(passes, fewest), MOST_TIMED_PASSES)


def _in_rounds(residents: list[_Resident], progress: Callable[[float], None]) -> None:
    """A resource with fewer turns has them spread evenly over the rounds."""
    rounds = max(each.turns for each in residents)
    for number in range(rounds):
        progress(number / rounds)
        for each in residents:
            turn = len(each.slices)
            due = (2 * turn + 1) * rounds // (2 * each.turns) == number
            if due and (elapsed := each.take_turn(turn)) is not None:
                each.slices.append((number, elapsed))


def _in_visits(residents: list[_Resident], progress: Callable[[float], None]) -> None:
    """For resources that the device cannot hold at once. Each visit builds one, warms it up and times whole passes."""
    visits = min(_VISITS, *(each.turns for each in residents))
    for number in range(visits):
        progress(number / visits)
        for each in residents:
            times = [each.take_turn(0) for _ in range(each.turns // visits)]
            each.ask(RELEASE)
            if not each.outcome:
                each.slices.append((number, float(np.median(times))))


def _ratios(residents: list[_Resident], baseline: str | None) -> list[Ratio]:
    timed = [(each, each.outcome[0]) for each in residents if each.outcome and each.outcome[0].rankable_ns]
    if len(timed) < 2:
        return []
    results = [result for _, result in timed]
    name = baseline if baseline in [result.resource for result in results] else default_baseline(results)
    base = max(timed, key=lambda pair: (pair[0].job.interpreter is not None, pair[1].resource == name))
    return [
        Ratio.of(
            [log_ratio(_slices(*pair), _slices(*base))],
            **pair[1].model_dump(include={"resource", "workload", "params"}),
            baseline=base[1].resource,
            passes=min(len(result.time.samples_ns) for _, result in (pair, base) if result.time),
        )
        for pair in timed
        if pair is not base
    ]


def _slices(resident: _Resident, result: Result) -> Slices:
    assert result.time is not None
    rounds, nanoseconds = np.array(resident.slices, dtype=np.float64).T.reshape(2, -1, resident.stretches)
    return Slices(nanoseconds, rounds, 1 + result.time.baseline_ns / result.time.median_ns)
