"""Loads the simulated CUDA runtime. A process that has it can never reach a GPU, so only a worker may."""

import ctypes
import mmap
import os
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from ...errors import NeedsWorker, Unsupported
from ..toolchain import compiled
from .device_calls import DeviceCalls

_CALL = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_int, ctypes.c_uint64, ctypes.c_uint64)
_NAMES = (
    re.compile(rb"cu(?:da)?[A-Z]\w+(?=\0)"),
    re.compile(rb"__cuda(?!RegisterLinkedBinary)[A-Z]\w+(?=\0)"),
    re.compile(rb"nvml[A-Z]\w+(?=\0)"),
)
_OPENED_BY_NAME = ("libcuda.so.1", "libnvidia-ml.so.1")

_in_worker = False
_loaded: dict[int, ctypes.CDLL] = {}
_linked: set[Path] = set()
_current: list[DeviceCalls] = []
_device_call = _CALL(lambda request, first, second: _current[-1].answer(request, first, second) if _current else 0)


def enter_worker() -> None:
    global _in_worker
    _in_worker = True


def leave_the_gpus() -> None:
    """Call it before anything that changes how this process reaches CUDA."""
    if not _in_worker:
        raise NeedsWorker
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def serve(calls: DeviceCalls) -> None:
    _current.append(calls)


def stop_serving(calls: DeviceCalls) -> None:
    _current.remove(calls)


def load(major: int, library: Path) -> None:
    """Stands in for libcudart.so.MAJOR, with every call that `library` names. Load the library afterwards."""
    if library in _linked:
        return
    if major in _loaded:
        raise Unsupported("this process already has a simulated runtime, made for another library")
    source = files(__package__).joinpath("runtime.cpp").read_text()
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        named = {name.decode() for pattern in _NAMES for name in pattern.findall(content)}
    others = sorted(named - set(re.findall(r"(\w+)[()]", source)))
    name = f"libcudart.so.{major}"
    path = compiled(
        f"simulated CUDA {major} runtime",
        {
            "runtime.cpp": source,
            "other_calls.inc": "".join(f"NOT_IMPLEMENTED({each})\n" for each in others),
            "versions": f"{name} {{ global: *; }};",
        },
        [
            "-std=c++17",
            "-O2",
            f"-DCUDA_MAJOR={major}",
            f"-Wl,-soname,{name},--version-script=versions,-Bsymbolic",
            "-ldl",
        ],
    )
    _loaded[major] = ctypes.CDLL(str(path), os.RTLD_GLOBAL)
    _loaded[major].mrbench_set_device_call(_device_call)
    _linked.add(library)
    if any(each.startswith("nvml") for each in named):
        _load_aliases(path, _OPENED_BY_NAME)


def _load_aliases(runtime: Path, names: Sequence[str]) -> None:
    """An empty library under each name. It depends on the runtime, so a lookup in it finds the runtime's functions."""
    for name in names:
        flags = [f"-Wl,-soname,{name},--no-as-needed", str(runtime)]
        ctypes.CDLL(str(compiled(f"simulated {name}", {"empty.cpp": ""}, flags, quiet=True)))
