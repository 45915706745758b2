"""A PyTorch program that only allocates, run whole on the simulated runtime. It needs all of PyTorch for CUDA 13.

`python bench/torch_job.py speed` prints the nanoseconds per tensor. `python bench/torch_job.py snapshot FILE SEED`
starts recording in the middle of a random workload on two streams, and saves PyTorch's own snapshot.
"""

import os
import random
import re
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from mrbench.devices.simulated import runtime
from mrbench.devices.simulated.device import SimulatedDevice

TENSORS = 100_000


def import_torch_with_no_gpu():
    libraries = Path(find_spec("torch").origin).with_name("lib")
    os.environ["TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC"] = "0"
    runtime.enter_worker()
    with tempfile.NamedTemporaryFile() as names:
        for library in [*libraries.glob("*.so"), *libraries.parents[1].glob("nvidia/*/lib/libnvshmem*")]:
            with library.open("rb") as file:  # the names that it imports are near its start
                names.write(b"".join(re.findall(rb"\b(?:cu|cuda|__cuda|nvml)[A-Z]\w+\0", file.read(32 << 20))))
        names.flush()
        SimulatedDevice().scope().link_runtime(13, Path(names.name))
    del os.environ["CUDA_VISIBLE_DEVICES"]
    import torch

    torch.cuda.device_count = lambda: 1
    return torch


def speed(torch):
    torch.empty(1, device="cuda")
    started = time.perf_counter_ns()
    for _ in range(TENSORS):
        torch.empty(1024, device="cuda")
    print((time.perf_counter_ns() - started) / TENSORS)


def snapshot(torch, path, seed):
    draws, live, streams = random.Random(seed), [], [torch.cuda.default_stream(), torch.cuda.Stream()]
    for step in range(4000):
        if step == 1500:
            torch.cuda.memory._record_memory_history(stacks="python")
        if step % 1100 == 0:
            torch.cuda.empty_cache()
        if live and draws.random() < len(live) / 200:
            live.pop(draws.randrange(len(live)))
        else:
            with torch.cuda.stream(draws.choice(streams)):
                live.append(torch.empty(int(2 ** draws.uniform(6, 28)), dtype=torch.uint8, device="cuda"))
    torch.cuda.memory._dump_snapshot(path)


if __name__ == "__main__":
    {"speed": speed, "snapshot": snapshot}[sys.argv[1]](import_torch_with_no_gpu(), *sys.argv[2:])
