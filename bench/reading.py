"""`python -m bench.reading`: a 10-million-row RMM log into a validated trace, against pyarrow's bare read."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import mrbench
from bench.support import paired, report

# Each read is in a process of its own, so that its peak memory is its own.
CHILD = """
import re, sys, time
import pyarrow.csv
from mrbench import read_trace
started = time.perf_counter()
{call}(sys.argv[1])
print(time.perf_counter() - started, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def read(call, path):
    elapsed, peak_kib = subprocess.check_output([sys.executable, "-c", CHILD.format(call=call), path]).split()
    return float(elapsed), int(peak_kib) * 1024


def main():
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder) / "small.csv", Path(folder) / "large.csv"
        # Every address in these logs is new, which is the hardest case for pairing frees.
        mrbench.write_trace(mrbench.generate(numallocs=500_000, maxsize=1), small)
        mrbench.write_trace(mrbench.generate(numallocs=5_000_000, maxsize=1), large)
        rounds = [
            (read("read_trace", large), read("pyarrow.csv.read_csv", large), read("read_trace", small))
            for _ in range(5)
        ]
    ours, bare, tenth = ([each[index][0] for each in rounds] for index in range(3))
    mine, theirs, ratio = paired(ours, bare)
    report("10M rows over pyarrow's bare read", ratio, 3, f"{mine:.2f} s and {theirs:.2f} s")
    report("peak bytes per row, interpreter included", statistics.median(each[0][1] for each in rounds) / 1e7, 150)
    report("10M rows over 1M rows", paired(ours, tenth)[2])


if __name__ == "__main__":
    main()
