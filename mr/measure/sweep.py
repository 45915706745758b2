"""Many cells, repeated, on one rank or many, with every finished cell kept."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import InputError, MrbenchError
from ..measure_options import MeasureOptions
from ..results.base import Environment
from ..results.labels import default_baseline, grouped
from ..results.merge import across_ranks, add_repetition
from ..results.model import Method, Result, Results
from ..results.phases import Phase, combine_trees
from ..results.ratios import Ratio
from ..trace.model import MAX_OPERATIONS
from .measurement import Job, cell_phases, cell_workers, measure_here_if_possible, measure_in_worker
from .pairing import measure_in_pairs
from .phases import Phases
from .ranks import Ranks, shared_gpu_notes
from .time_left import TimeLeft
from .workers import Workers

Key = tuple[object, ...]
_MOST_RESIDENTS = 24
"""Each is a process with its own copy of the trace, so the copies are also kept within twice the longest trace."""


class Step(NamedTuple):
    """How far a long job has come."""

    done: float
    total: float
    doing: str


class TimedStep(Step):
    """From a job whose steps take different times."""

    left_s: float


Progress = Callable[[Step], None]


class _Measured(NamedTuple):
    results: dict[Key, Result]
    ratios: list[Ratio]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a sweep. `results` has the cells that had finished."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


@dataclass
class Sweep:
    jobs: Sequence[Job]
    environment: Environment
    options: MeasureOptions
    ranks: Ranks = field(default_factory=Ranks)
    progress: Progress = lambda step: None
    save: Callable[[Results], None] = lambda results: None
    """Called on rank 0 whenever cells finish."""
    paired: bool = True
    other_environment: Environment | None = None
    phases: Phases = field(default_factory=lambda: Phases("run"))
    done: dict[Key, Result] = field(default_factory=dict)
    """By `Job.key`."""
    ratios: dict[Key, Ratio] = field(default_factory=dict)

    def run(self) -> Results:
        self._devices = self.ranks.share(self.environment.device)
        self._notes = shared_gpu_notes(self.ranks.share(self.jobs[0].device.identity))
        self.phases.add(cell_phases().tree())
        self._total, self._finished = len(self.jobs) * self.options.repetitions, 0
        self._time_left = TimeLeft(self.options.budget)
        try:
            # Repetitions are the outer loop, so that drift hits all cells alike.
            for repetition in range(self.options.repetitions):
                self._repetition = repetition
                self._total -= sum(not self._is_due(job) for job in self.jobs)
                groups = [group for group in self._groups() if any(map(self._is_due, group))]
                with closing(cell_workers(self.options.timeout)) as workers:
                    (self._run_split if self.options.mpi_split else self._run_together)(groups, workers)
        except KeyboardInterrupt:
            raise Interrupted(self._document(complete=False)) from None
        trees = self.ranks.share(self.phases.tree())
        results = self._document(complete=True, phases=combine_trees(trees) if len(trees) > 1 else trees[0])
        self.ranks.agree(lambda: self._save(results))
        return results

    @property
    def method(self) -> dict[str, object]:
        profile = self.jobs[0].device_profile
        return self.options.saved() | {"device_profile": profile and profile.digest()}

    def _groups(self) -> list[list[Job]]:
        """The jobs that are timed in turn with each other."""
        if not self.paired or self.options.profile:
            return [[job] for job in self.jobs]
        groups = []
        for jobs in grouped(self.jobs, lambda job: job.cell.key[0 if self.other_environment else 1 :]).values():
            most = min(_MOST_RESIDENTS, 2 * MAX_OPERATIONS // jobs[0].cell.operations)
            groups += [jobs[start : start + most] for start in range(0, len(jobs), most)]
        return sorted(groups, key=lambda group: -group[0].cell.operations)

    def _is_due(self, job: Job) -> bool:
        """A cell with no time has nothing to gain from a second worker."""
        earlier = self.done.get(job.key)
        return earlier is None or (earlier.repetitions <= self._repetition and earlier.time is not None)

    def _runs_left(self, job: Job) -> int:
        wanted = self.options.repetitions if job.can_be_timed else 1
        earlier = self.done.get(job.key)
        return max(wanted - earlier.repetitions, 0) * bool(earlier.time) if earlier else wanted

    def _work_after(self, running: list[Job]) -> tuple[int, int]:
        """This rank's share of the timed cells that are left, and of the operations in all that are left."""
        runs = [*((job, self._runs_left(job)) for job in self.jobs), *((job, -1) for job in running)]
        sharers = self.ranks.size if self.options.mpi_split else 1
        cells = sum(count for job, count in runs if job.can_be_timed)
        operations = sum(count * job.cell.operations for job, count in runs)
        return max(cells, 0) // sharers, max(operations, 0) // sharers

    def _run_together(self, groups: list[list[Job]], workers: Workers) -> None:
        for group in groups:
            self.ranks.barrier()
            shares = self.ranks.share(self.ranks.agree(lambda: self._measure_in_step(group, workers)))  # noqa: B023
            results = shares[0].results
            if self.ranks.size > 1:
                results = {key: across_ranks([each.results[key] for each in shares], self._devices) for key in results}
            self._keep(_Measured(results, [ratio for each in shares for ratio in each.ratios]))
            self.ranks.agree(lambda: self._save(self._document(complete=False)))

    def _measure_in_step(self, group: list[Job], workers: Workers) -> _Measured:
        """Every rank meets the others once per group: before its timed passes or, if it has none, afterwards."""
        met = False

        def meet() -> None:
            nonlocal met
            if not met:
                met = True
                self.ranks.barrier()

        try:
            measured = self._measure(group, workers, meet)
        except MrbenchError:
            meet()
            raise
        meet()
        return measured

    def _run_split(self, groups: list[list[Job]], workers: Workers) -> None:
        self._busy_ranks = self.ranks.size - 1
        self.ranks.agree(lambda: self._run_share(groups[self.ranks.rank :: self.ranks.size], workers))
        self.done, self.ratios = self.ranks.share((self.done, self.ratios) if self.ranks.rank == 0 else ({}, {}))[0]

    def _run_share(self, groups: list[list[Job]], workers: Workers) -> None:
        ranks = self.ranks
        try:
            for group in groups:
                results, ratios = self._measure(group, workers, lambda: None)
                devices = [self.environment.device]
                measured = _Measured({k: across_ranks([r], devices, ranks.rank) for k, r in results.items()}, ratios)
                if ranks.rank:
                    ranks.post(measured)
                else:
                    self._keep(measured)
                    self._take_posted(wait=False)
                    self._save(self._document(complete=False))
        except MrbenchError:
            self._end_share()
            raise
        self._end_share()

    def _end_share(self) -> None:
        if self.ranks.rank:
            self.ranks.post("finished")
        else:
            self._take_posted(wait=True)

    def _take_posted(self, wait: bool) -> None:
        while self._busy_ranks and (posted := self.ranks.collect(wait)) is not None:
            if isinstance(posted, _Measured):
                self._keep(posted)
                with suppress(InputError):  # the others must still be heard; the final save reports it
                    self._save(self._document(complete=False))
            else:
                self._busy_ranks -= 1

    def _measure(self, group: list[Job], workers: Workers, rendezvous: Callable[[], None]) -> _Measured:
        due = [job for job in group if self._is_due(job)]
        jobs, baseline = due, self.options.baseline
        # A resumed sweep runs one finished cell again, only to give the new ones something to be paired with.
        if timed := {
            job.cell.resource: job for job in group if not self._is_due(job) and self.done[job.key].rankable_ns
        }:
            partner = timed.get(baseline or "") or timed[default_baseline([self.done[j.key] for j in timed.values()])]
            jobs, baseline = [*due, partner], baseline or partner.cell.resource

        now = sum(job.can_be_timed for job in due)
        later = self._work_after(due)

        def announce(doing: str, left_s: float | None = None) -> None:
            step = TimedStep(self._finished, self._total, doing)
            step.left_s = self._time_left.seconds(now, left_s, *later)
            self.progress(step)

        self._time_left.start_group()
        ratios: list[Ratio] = []
        if len(jobs) > 1:
            outcomes, ratios = measure_in_pairs(workers, jobs, baseline, self.ranks.core(), rendezvous, announce)
        else:
            announce(jobs[0].cell.label)
            here = self.options.profile
            outcomes = [
                measure_here_if_possible(jobs[0], rendezvous)
                if here
                else measure_in_worker(workers, jobs[0], rendezvous)
            ]
        self._time_left.end_group(now)
        for _, tree in outcomes:
            self.phases.add(tree)
        return _Measured({job.key: result for job, (result, _) in zip(due, outcomes, strict=False)}, ratios)

    def _keep(self, measured: _Measured) -> None:
        for key, result in measured.results.items():
            result = result.model_copy(update={"notes": [*self._notes, *result.notes]})
            self.done[key] = add_repetition(self.done[key], result) if key in self.done else result
        for ratio in measured.ratios:
            self.ratios[ratio.key] = self.ratios[ratio.key].joined(ratio) if ratio.key in self.ratios else ratio
        self._finished += len(measured.results)

    def _save(self, results: Results) -> None:
        if self.ranks.rank == 0:
            self.save(results)

    def _document(self, complete: bool, phases: Phase | None = None) -> Results:
        # A resumed file may hold cells that this sweep does not ask for. They are kept, at the end.
        order = [key for key in dict.fromkeys([*(job.key for job in self.jobs), *self.done]) if key in self.done]
        ours, theirs = ([self.done[key] for key in order if key[0] == side] for side in (False, True))
        # A cell that failed in any repetition, or on any rank, has no ratio.
        by_cell = grouped(self.ratios.values(), lambda ratio: ratio.key[1:])
        usable = {result.key for result in theirs or ours if result.rankable_ns}
        ratios = [
            ratio
            for result in ours
            for ratio in by_cell.get(result.key, ())
            if result.rankable_ns and (ratio.baseline, *result.trace_key) in usable
        ]
        other = self.other_environment
        return Results(
            environment=self.environment,
            method=Method(**self.method),
            complete=complete,
            results=ours,
            ratios=ratios,
            compared_to=Results(environment=other, complete=complete, results=theirs) if other else None,
            phases=phases,
        )
