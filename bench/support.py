"""What the benchmarks of mrbench itself share."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import mrbench
from mrbench.trace.model import plain_trace

HERE = Path(__file__).parent


def compile_cpp(source, output, *flags):
    subprocess.run([os.environ.get("CXX", "c++"), "-std=c++17", "-O3", HERE / source, "-o", output, *flags], check=True)
    return output


def stay_on_one_core():
    """Both sides of a ratio then meet the same neighbours. Child processes inherit it."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def laps(count):
    """One short trace, several times over. It ends with nothing live, so every lap is the same work."""
    lap = mrbench.generate(numallocs=250, maxsize=4)
    numbers = np.concatenate([lap.allocation + index * lap.allocations for index in range(count)])
    return plain_trace(np.tile(lap.operation, count), numbers, np.tile(lap.size, count))


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def paired(ours, theirs):
    """Medians of two lists that were measured in turn, and of their ratios."""
    ratios = [mine / other for mine, other in zip(ours, theirs, strict=True)]
    return statistics.median(ours), statistics.median(theirs), statistics.median(ratios)


def report(what, figure, at_most=None, detail=""):
    verdict = "" if at_most is None else f" (target: at most {at_most:g}, {'met' if figure <= at_most else 'MISSED'})"
    print(f"{what}: {figure:.3g}{verdict}{f'; {detail}' if detail else ''}", flush=True)


def in_new_process(imports, work, path):
    """The work's seconds, and the process's peak bytes."""
    program = f"""
import re, sys, time
{imports}
path, started = sys.argv[1], time.perf_counter()
{work}
print(time.perf_counter() - started, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    elapsed, peak_kib = subprocess.check_output([sys.executable, "-c", program, path]).split()
    return float(elapsed), int(peak_kib) * 1024
