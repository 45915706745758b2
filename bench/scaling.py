"""`python -m bench.scaling`: the pool's cost against its holes, and the report of a million-event trace."""

import tempfile
from pathlib import Path

import mrbench
from bench.support import report, seconds


def main():
    results = mrbench.run("pool", workload="holes", device="sim", repetitions=3)
    for result in results:
        pair_us = 2 * result.time.ns_per_op / 1000
        ratio = result.time.ns_per_op / results[0].time.ns_per_op
        report(f"a pair at {result.params['holes']} holes over one at 1000", ratio, detail=f"{pair_us:.0f} µs")

    trace = mrbench.generate(numallocs=500_000, maxsize=1024)
    found = mrbench.explain(trace, "pool", event=int(trace.born[-1]), device="sim")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        elapsed = seconds(lambda: mrbench.report(found, page))
        report("MB of report for a million events", page.stat().st_size / 1e6, 10, f"written in {elapsed:.1f} s")


if __name__ == "__main__":
    main()
