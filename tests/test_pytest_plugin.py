import json
from pathlib import Path

import pytest

import mrbench
from tests.support import python, write_log

SUITE = """
import os, pytest

@pytest.mark.parametrize("resource", ["pool", "cuda", "cuda_async"])
def test_memory(allocator_benchmark, resource):
    result = allocator_benchmark(resource, numallocs=int(os.environ.get("COUNT", 100)), maxsize=1)
    assert result.memory.high_water_bytes < 1.5 * result.memory.peak_live_bytes

def test_trace(allocator_benchmark):
    assert allocator_benchmark("binning", "log.csv").memory.peak_live_bytes == 8
"""


def run_suite(*flags):
    write_log("allocate,0x100,8")
    Path("test_mine.py").write_text(SUITE)
    return python("-m", "pytest", "-W", "error", "--mrbench-device=sim", "--mrbench-budget=0.02", *flags)


def test_json_holds_the_figures_and_reads_back():
    done = run_suite("--benchmark-json=b.json")
    assert (done.returncode, "3 passed, 1 skipped in" in done.stdout) == (0, True)
    rows = json.loads(Path("b.json").read_text())["benchmarks"]
    assert [row["name"] for row in rows] == ["test_memory[pool]", "test_trace"]
    assert {"device", "net_ns_per_op", "high_water_bytes"} <= rows[0]["extra_info"].keys()
    results = mrbench.load_results("b.json")
    assert (results.environment.harness, len(results[0].time.samples_ns)) == (
        "pytest-benchmark",
        rows[0]["stats"]["rounds"],
    )


def test_disabled_benchmarks_still_give_memory():
    assert "3 passed, 1 skipped in" in run_suite("--benchmark-disable").stdout


def test_compare_fail_sees_a_hundred_times_the_work(monkeypatch):
    assert run_suite("-k", "pool", "--benchmark-autosave").returncode == 0
    monkeypatch.setenv("COUNT", "10000")
    done = run_suite("-k", "pool", "--benchmark-compare", "--benchmark-compare-fail=min:50%")
    assert (done.returncode, "Performance has regressed" in done.stdout + done.stderr) == (1, True)


@pytest.mark.no_driver
def test_a_runner_without_its_gpu_cannot_pass():
    done = run_suite("--mrbench-device=auto", "--mrbench-require-gpu")
    assert (done.returncode, "there is no GPU" in done.stderr) == (4, True)
