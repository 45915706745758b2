"""Many cells, repeated, on one rank or many, with every finished cell kept."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import InputError, MrbenchError
from ..measure_options import MeasureOptions
from ..results.base import Environment
from ..results.merge import across_ranks, add_repetition
from ..results.model import Method, Result, Results
from ..results.phases import Phase, combine_trees
from .measurement import Job, cell_phases, cell_workers, measure_here_if_possible, measure_in_worker
from .phases import Phases
from .ranks import Ranks
from .workers import Workers

Key = tuple[object, ...]


class Step(NamedTuple):
    """How far a long job has come."""

    done: float
    total: float
    doing: str


Progress = Callable[[Step], None]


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
    """Called on rank 0 after every cell."""
    phases: Phases = field(default_factory=lambda: Phases("run"))
    done: dict[Key, Result] = field(default_factory=dict)

    def run(self) -> Results:
        self._devices = self.ranks.share(self.environment.device)
        self.phases.add(cell_phases().tree())
        self._total, self._finished = len(self.jobs) * self.options.repetitions, 0
        try:
            # Repetitions are the outer loop, so that drift hits all cells alike.
            for repetition in range(self.options.repetitions):
                due = [job for job in self.jobs if self._is_due(job, repetition)]
                self._total -= len(self.jobs) - len(due)
                with closing(cell_workers(self.options.timeout)) as workers:
                    (self._run_split if self.options.mpi_split else self._run_together)(due, workers)
        except KeyboardInterrupt:
            raise Interrupted(self._document(complete=False)) from None
        trees = self.ranks.share(self.phases.tree())
        results = self._document(complete=True, phases=combine_trees(trees) if len(trees) > 1 else trees[0])
        self.ranks.agree(lambda: self._save(results))
        return results

    def _is_due(self, job: Job, repetition: int) -> bool:
        """A cell with no time has nothing to gain from a second worker."""
        earlier = self.done.get(job.cell.key)
        return earlier is None or (earlier.repetitions <= repetition and earlier.time is not None)

    def _run_together(self, jobs: list[Job], workers: Workers) -> None:
        for job in jobs:
            self._announce(job)
            self.ranks.barrier()
            results = self.ranks.share(self.ranks.agree(lambda: self._measure_in_step(job, workers)))  # noqa: B023
            self._keep(across_ranks(results, self._devices) if self.ranks.size > 1 else results[0])
            self.ranks.agree(lambda: self._save(self._document(complete=False)))

    def _measure_in_step(self, job: Job, workers: Workers) -> Result:
        """Every rank meets the others once per cell: before its timed passes or, if it has none, afterwards."""
        met = False

        def meet() -> None:
            nonlocal met
            if not met:
                met = True
                self.ranks.barrier()

        try:
            result = self._measure(job, workers, meet)
        except MrbenchError:
            meet()
            raise
        meet()
        return result

    def _run_split(self, jobs: list[Job], workers: Workers) -> None:
        self._busy_ranks = self.ranks.size - 1
        self.ranks.agree(lambda: self._run_share(jobs[self.ranks.rank :: self.ranks.size], workers))
        self.done = self.ranks.share(self.done if self.ranks.rank == 0 else {})[0]

    def _run_share(self, jobs: list[Job], workers: Workers) -> None:
        ranks = self.ranks
        try:
            for job in jobs:
                self._announce(job)
                result = self._measure(job, workers, lambda: None)
                result = across_ranks([result], [self.environment.device], first_rank=ranks.rank)
                if ranks.rank:
                    ranks.post(result)
                else:
                    self._keep(result)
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
            if isinstance(posted, Result):
                self._keep(posted)
                with suppress(InputError):  # the others must still be heard; the final save reports it
                    self._save(self._document(complete=False))
            else:
                self._busy_ranks -= 1

    def _measure(self, job: Job, workers: Workers, rendezvous: Callable[[], None]) -> Result:
        result, tree = (
            measure_here_if_possible(job, rendezvous)
            if self.options.profile
            else measure_in_worker(workers, job, rendezvous)
        )
        self.phases.add(tree)
        return result

    def _announce(self, job: Job) -> None:
        self.progress(Step(self._finished, self._total, job.cell.label))

    def _keep(self, result: Result) -> None:
        earlier = self.done.get(result.key)
        self.done[result.key] = add_repetition(earlier, result) if earlier else result
        self._finished += 1

    def _save(self, results: Results) -> None:
        if self.ranks.rank == 0:
            self.save(results)

    def _document(self, complete: bool, phases: Phase | None = None) -> Results:
        # A resumed file may hold cells that this sweep does not ask for. They are kept, at the end.
        order = dict.fromkeys([*(job.cell.key for job in self.jobs), *self.done])
        results = [self.done[key] for key in order if key in self.done]
        method = Method(**self.options.saved())
        return Results(environment=self.environment, method=method, complete=complete, results=results, phases=phases)
