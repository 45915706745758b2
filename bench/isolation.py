"""`python -m bench.isolation`: what worker processes add to the default sweep, and how long that takes.

Each cell runs in a worker and then in this process, so that the machine's drift hits both alike.
"""

from contextlib import closing
from functools import partial

from bench.support import report, seconds
from mrbench.api.measuring import plan_run
from mrbench.devices.simulated.device import SimulatedDevice
from mrbench.measure.measurement import Job, cell_workers, measure, measure_in_worker
from mrbench.measure.phases import Phases
from mrbench.measure.ranks import Ranks
from mrbench.measure_options import MeasureOptions


def main():
    jobs = [Job(cell, SimulatedDevice(), MeasureOptions()) for cell in plan_run().cells(SimulatedDevice(), Ranks())]
    isolated = plain = 0.0
    inside = Phases()
    with closing(cell_workers(MeasureOptions.timeout)) as workers:
        for job in jobs:
            isolated += seconds(lambda job=job: inside.add(measure_in_worker(workers, job)[1]))
            plain += seconds(partial(measure, job))
    working = inside.tree().children[0].seconds.value
    report(f"seconds for the {len(jobs)} default cells", isolated, 180)
    report("in workers over in one process", isolated / plain, 1.2, f"{isolated:.0f} s and {plain:.0f} s")
    report("seconds spent outside the cells, on starting and talking to workers", isolated - working)


if __name__ == "__main__":
    main()
