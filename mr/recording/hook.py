"""Starts the recorders in the program's own process, as the program imports RMM, CuPy or PyTorch.

This file and those that it imports also run where mrbench is not installed, so they use only the standard library.
"""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from .log import Log
from .rmm_hook import Recorder, route_cupy_through_rmm
from .torch_hook import record_torch

FOLDER_VARIABLE = "MRBENCH_RECORD_FOLDER"
CUPY_VARIABLE = "MRBENCH_RECORD_CUPY"
STACKS_VARIABLE = "MRBENCH_RECORD_STACKS"
CAPACITY_VARIABLE = "MRBENCH_RECORD_SIMULATED_BYTES"


class _AfterImport:
    """Calls a function when a module has been imported, without importing it any sooner than the program."""

    def __init__(self, actions: dict[str, Callable[[Any], None]]) -> None:
        self._actions, self._looking = actions, False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._actions or self._looking:
            return None
        self._looking = True
        try:
            spec = find_spec(name)
        finally:
            self._looking = False
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_then_act(module: Any) -> None:
                execute(module)
                self._actions[name](module)

            spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec


def record_this_process() -> None:
    log = Log(os.environ[FOLDER_VARIABLE], stacks=bool(os.environ.get(STACKS_VARIABLE)))
    log.note("started")

    def record_rmm(rmm: Any) -> None:
        log.note("rmm_imported")
        if capacity := os.environ.get(CAPACITY_VARIABLE):
            from .stand_in import simulate_device

            simulate_device(rmm, int(capacity))
        recorder = Recorder(rmm, log)
        recorder.start()
        atexit.register(recorder.stop)

    actions: dict[str, Callable[[Any], None]] = {"rmm": record_rmm, "torch": lambda torch: record_torch(torch, log)}
    if os.environ.get(CUPY_VARIABLE):
        # Each of the two imports the other, so whichever finishes last does it.
        actions |= dict.fromkeys(("cupy", "rmm.allocators.cupy"), lambda module: route_cupy_through_rmm())
    sys.meta_path.insert(0, _AfterImport(actions))
