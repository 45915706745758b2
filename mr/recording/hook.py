"""Logs a process's RMM allocations, in RMM's log format, whichever resource the program chooses.

This file also runs where mrbench is not installed, so it imports only the standard library.

RMM's own logging adaptor is not used. It buffers, so a crash loses the last lines, which are the ones that
explain it; and each new adaptor empties the file, so a program that changes its resource loses the rest.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Callable
from datetime import datetime
from importlib.util import find_spec
from typing import Any

FOLDER_VARIABLE = "MRBENCH_RECORD_FOLDER"
CUPY_VARIABLE = "MRBENCH_RECORD_CUPY"
_HEADER = b"Thread,Time,Action,Pointer,Size,Stream\n"
_SUBALLOCATORS = ("PoolMemoryResource", "ArenaMemoryResource", "FixedSizeMemoryResource", "BinningMemoryResource")

# Stand-ins that were replaced while blocks were live: C++ code frees through them without holding them.
_RETIRED: list[Any] = []


class _Log:
    """A file for each process and device. Each line is written at once."""

    def __init__(self, folder: str) -> None:
        self._folder: str | None = folder
        self._files: dict[tuple[int, int], int] = {}
        self._lock = threading.RLock()

    def write(self, device: int, action: str, pointer: int, size: int, stream: Any) -> None:
        if self._folder is None:
            return
        handle = stream.__cuda_stream__()[1]
        line = (
            f"{threading.get_native_id()},{datetime.now():%H:%M:%S.%f},{action},"
            f"{hex(pointer) if pointer else '(nil)'},{size},{hex(handle) if handle else 0}\n"
        )
        try:
            os.write(self._files.get((os.getpid(), device)) or self._open(device), line.encode())
        except OSError as error:  # a full disk must not bring the program down
            self._folder = None
            print(f"mrbench: recording stopped: {error}", file=sys.stderr)

    def _open(self, device: int) -> int:
        with self._lock:
            key = os.getpid(), device
            if key not in self._files:
                descriptor = os.open(
                    f"{self._folder}/{key[0]}.dev{device}", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666
                )
                os.write(descriptor, _HEADER)
                self._files[key] = descriptor
            return self._files[key]

    def close(self) -> None:
        self._folder = None
        while self._files:
            os.close(self._files.popitem()[1])


class Recorder:
    def __init__(self, rmm: Any, folder: str) -> None:
        self._rmm, self._log = rmm, _Log(folder)
        self._set, self._get = rmm.mr.set_per_device_resource, rmm.mr.get_per_device_resource
        self._devices: set[int] = set()
        self._originals: list[tuple[Any, str, Any]] = []
        self._inside = threading.local()

        class Logged(rmm.mr.CallbackMemoryResource):  # type: ignore[misc]
            """Stands in for the program's resource, and answers for it."""

            inner: Any

            def __getattr__(self, name: str) -> Any:
                return getattr(self.inner, name)

            __class__ = property(lambda self: self.inner.__class__)

        self._logged_type = Logged

    def start(self) -> None:
        mr = self._rmm.mr
        self._replace(mr, "set_per_device_resource", self._install)
        self._replace(mr, "set_current_device_resource", self._then_wrap(mr.set_current_device_resource))
        self._replace(self._rmm, "reinitialize", self._then_wrap(self._rmm.reinitialize))
        for name in _SUBALLOCATORS:
            self._replace(mr, name, self._over_unlogged_upstream(getattr(mr, name)))
        self._wrap_registered()

    def stop(self) -> None:
        self._log.close()
        self._retire()
        while self._originals:
            setattr(*self._originals.pop())
        while self._devices:
            device = self._devices.pop()
            self._set(device, self._unwrapped(self._get(device)))

    def _replace(self, module: Any, name: str, value: Any) -> None:
        self._originals.append((module, name, getattr(module, name)))
        setattr(module, name, value)

    def _unwrapped(self, resource: Any) -> Any:
        return resource.inner if type(resource) is self._logged_type else resource

    def _retire(self) -> None:
        current = [self._get(device) for device in self._devices]
        stand_ins = {id(each): each for each in _RETIRED + [c for c in current if type(c) is self._logged_type]}
        _RETIRED[:] = [each for each in stand_ins.values() if each.live_blocks]

    def _wrap_registered(self) -> None:
        for device in set(self._rmm.mr.get_log_filenames()) | {0}:  # its keys are the devices that have a resource
            self._install(device, self._get(device))

    def _then_wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> None:
            self._retire()
            function(*args, **kwargs)
            self._wrap_registered()

        return call

    def _install(self, device: int, mr: Any) -> None:
        self._retire()
        self._devices.add(device)
        self._set(device, mr if type(mr) is self._logged_type else self._logged(device, mr))

    def _logged(self, device: int, inner: Any) -> Any:
        write, state = self._log.write, self._inside
        live: set[int] = set()

        # An adaptor over the previous resource reaches that one's stand-in too. Only the outer call is logged.
        def allocate(size: int, stream: Any) -> Any:
            if getattr(state, "busy", False):
                return inner.allocate(size, stream)
            if _RETIRED:  # an old pool must go back to the device, as it would have unrecorded
                _RETIRED[:] = [each for each in _RETIRED if each.live_blocks]
            state.busy = True
            try:
                pointer = inner.allocate(size, stream)
            except MemoryError:
                write(device, "allocate failure", 0, size, stream)
                raise
            finally:
                state.busy = False
            live.add(pointer)
            write(device, "allocate", pointer, size, stream)
            return pointer

        def deallocate(pointer: int, size: int, stream: Any) -> None:
            nested, state.busy = getattr(state, "busy", False), True
            try:
                if not nested:  # first, or another thread could log this address's reuse before its free
                    write(device, "free", pointer, size, stream)
                live.discard(pointer)
                inner.deallocate(pointer, size, stream)
            finally:
                state.busy = nested

        logged = self._logged_type(allocate, deallocate)
        logged.inner, logged.live_blocks = inner, live
        return logged

    def _over_unlogged_upstream(self, original: Any) -> Any:
        """A pool built over the current resource must not have its own blocks logged as the program's."""
        unwrapped = self._unwrapped

        class SameAsOriginal(type):
            def __instancecheck__(cls, instance: Any) -> bool:
                return isinstance(instance, original)

        def new(cls: type, upstream_mr: Any, *args: Any, **kwargs: Any) -> Any:
            return original.__new__(cls, unwrapped(upstream_mr), *args, **kwargs)

        return SameAsOriginal(original.__name__, (original,), {"__new__": new})


def route_cupy_through_rmm(cupy: Any) -> None:
    from rmm.allocators.cupy import rmm_cupy_allocator

    cupy.cuda.set_allocator(rmm_cupy_allocator)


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
    def start(rmm: Any) -> None:
        recorder = Recorder(rmm, os.environ[FOLDER_VARIABLE])
        recorder.start()
        atexit.register(recorder.stop)

    actions: dict[str, Callable[[Any], None]] = {"rmm": start}
    if os.environ.get(CUPY_VARIABLE):
        actions["cupy"] = route_cupy_through_rmm
    sys.meta_path.insert(0, _AfterImport(actions))
