"""`python -m bench.snapshots`: holders, reports and replays of large PyTorch snapshots, against loading them."""

import pickle
import random
import statistics
import tempfile
from functools import partial
from pathlib import Path

import mrbench
from bench.support import in_new_process, paired, report, seconds
from mrbench.units import MIB

SLOTS, SITES, DEPTH = 2000, 300, 25


def write_snapshot(path, events):
    """As PyTorch writes one: a free is two entries, and each entry has its own list of shared frames."""
    draws = random.Random(1)
    frames = [{"filename": f"/job/part{n % 40}.py", "line": n + 1, "name": f"function{n}"} for n in range(SITES)]
    stacks = [[frames[site], *draws.sample(frames, DEPTH - 1)] for site in range(SITES)]
    history, live = [], {}

    def add(action, address, size, stack):
        entry = {"action": action, "addr": address, "size": size, "stream": 0, "time_us": len(history) + 1}
        history.append(entry | {"frames": list(stack)})

    for _ in range(events):
        address = (1 << 44) + 2 * MIB * draws.randrange(SLOTS)
        if block := live.pop(address, None):
            for action in ("free_requested", "free_completed"):
                add(action, address, *block)
        else:
            live[address] = 512 * draws.randint(1, 2048), draws.choice(stacks)
            add("alloc", address, *live[address])
    segment = {"device": 0, "total_size": 2 * MIB, "stream": 0, "segment_type": "small", "blocks": []}
    segments = [segment | {"address": (1 << 44) + 2 * MIB * slot} for slot in range(SLOTS)]
    path.write_bytes(pickle.dumps({"segments": segments, "device_traces": [history]}))
    return path


def main():
    with tempfile.TemporaryDirectory() as folder:
        tenth, whole = (write_snapshot(Path(folder, f"{events}.pickle"), events) for events in (100_000, 1_000_000))
        holders = partial(in_new_process, "from mrbench import inspect, read_trace", "inspect(path)")
        unpickle = partial(in_new_process, "import pickle", "loaded = pickle.load(open(path, 'rb'))")
        large, bare, small = zip(*((holders(whole), unpickle(whole), holders(tenth)) for _ in range(3)), strict=True)
        ours, theirs, ratio = paired([each[0] for each in large], [each[0] for each in bare])
        report("holders of a million events over unpickling them", ratio, 2, f"{ours:.1f} s and {theirs:.1f} s")
        for index, what in enumerate(("time", "peak memory")):
            ratio = paired([each[index] for each in large], [each[index] for each in small])[2]
            report(f"{what} for a million events over a tenth of them", ratio, 12)
        page = Path(folder, "report.html")
        found = mrbench.inspect(whole)
        elapsed = seconds(partial(mrbench.report, found, page))
        report("MB of report for a million events", page.stat().st_size / 1e6, 10, f"written in {elapsed:.1f} s")

        reads, passes = [], []
        for _ in range(5):
            reads.append(seconds(partial(mrbench.read_trace, tenth)))
            phases = mrbench.replay(tenth, "torch", device="sim", budget=0.01).phases.children[0].children
            passes.append(sum(each.seconds.value for each in phases if each.name in ("build the resource", "warm up")))
        detail = f"{statistics.median(passes):.2f} s and {statistics.median(reads):.2f} s"
        report("a first pass of 100,000 events on torch over reading them", paired(passes, reads)[2], 2, detail)


if __name__ == "__main__":
    main()
