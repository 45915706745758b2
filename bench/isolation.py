"""`python -m bench.isolation`: what worker processes add to the default sweep, and how long that takes.

Each cell runs in a worker and then in this process, so that the machine's drift hits both alike.
"""

from contextlib import closing
from functools import partial

from bench.support import report, seconds
from mrbench.api.measuring import plan_run
from mrbench.devices.base import Device
from mrbench.measure.isolation import Workers
from mrbench.measure.measurement import Job, measure
from mrbench.measure.phases import Phases
from mrbench.measure.ranks import Team
from mrbench.measure.sweep import DEFAULT_TIMEOUT_S
from mrbench.results.model import Method


def main():
    jobs = [Job(cell, Device(), Method()) for cell in plan_run().cells(Device(), Team())]
    isolated = plain = 0.0
    inside = Phases()
    with closing(Workers(DEFAULT_TIMEOUT_S)) as workers:
        for job in jobs:
            isolated += seconds(lambda job=job: inside.add(workers.measure(job, lambda: None)[1]))
            plain += seconds(partial(measure, job))
    working = inside.tree().children[0].seconds.value
    report(f"seconds for the {len(jobs)} default cells", isolated, 180)
    report("in workers over in one process", isolated / plain, 1.2, f"{isolated:.0f} s and {plain:.0f} s")
    report("seconds spent outside the cells, on starting and talking to workers", isolated - working)


if __name__ == "__main__":
    main()
