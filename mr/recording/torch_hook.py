"""Turns on PyTorch's own memory history, and saves a snapshot at an out-of-memory error and at exit."""

from __future__ import annotations

import atexit
import os
import sys
from typing import Any

from .log import NOTE, SNAPSHOT, Log

MOST_ENTRIES = 1_000_000
"""The history is a ring buffer. With stacks, this many make a snapshot of a few hundred MB."""


def record_torch(torch: Any, log: Log) -> None:
    log.note("torch_imported")

    def save(*_: object) -> None:
        partial = log.folder / f"{os.getpid()}{NOTE}"
        try:
            torch.cuda.memory._dump_snapshot(str(partial))
            partial.replace(partial.with_suffix(SNAPSHOT))
        except Exception as error:  # it must not take the place of the program's own error
            print(f"mrbench: the snapshot was not saved: {error}", file=sys.stderr)

    def start() -> None:
        process = os.getpid()
        try:
            # C++ frames name the backward pass's blocks, but are slow to resolve.
            torch.cuda.memory._record_memory_history(stacks="all" if log.stacks else "python", max_entries=MOST_ENTRIES)
            atexit.register(lambda: save() if os.getpid() == process else None)
            torch._C._cuda_attach_out_of_memory_observer(save)
        except Exception as error:  # as with the cudaMallocAsync backend, which keeps no history
            print(f"mrbench: PyTorch's memory history may be missing: {error}", file=sys.stderr)

    # Starting now would start CUDA before the program has chosen its devices, or forked. The name is a private one.
    getattr(torch.cuda, "_lazy_call", lambda call: call())(start)
