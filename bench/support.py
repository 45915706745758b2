"""What the benchmarks of mrbench itself share."""

import os
import statistics
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).parent


def compile_cpp(source, output, *flags):
    subprocess.run([os.environ.get("CXX", "c++"), "-std=c++17", "-O3", HERE / source, "-o", output, *flags], check=True)
    return output


def stay_on_one_core():
    """Both sides of a ratio then meet the same neighbours. Child processes inherit it."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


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
