"""Recording a command, or a block of code."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..devices.detect import simulated_capacity
from ..devices.libraries import rmm
from ..errors import InputError
from ..files import PathLike, check_writable, explained, is_stream
from ..specs import one_of
from . import hook
from .log import NOTE, SNAPSHOT, STACKS, Log
from .rmm_hook import Recorder, route_cupy_through_rmm

_SIGNAL_BASE = 128
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Recording:
    exit_code: int
    """As a shell gives it: 128 plus the signal, if one ended the program."""
    logs: list[Path]
    """A log for each process and device that used RMM, and a snapshot for each process that used PyTorch on a GPU.
    The longest is first, and has the name asked for.
    """
    seen: frozenset[str] = frozenset()
    """Of `started`, `rmm_imported`, `torch_imported`, `no_gpu` and `out_of_memory`, those seen in any process."""


@contextmanager
def _collected(output: PathLike, logs: list[Path], seen: set[str]) -> Iterator[str]:
    """Processes write into a folder beside the output. If mrbench itself is killed, the logs stay there."""
    target = Path(output)
    check_writable(output)
    if target.suffix in (".gz", ".bz2", ".xz") or is_stream(target):
        raise InputError(f"cannot record to {output}: a recording goes to a plain file, which you can gzip afterwards")
    folder = Path(tempfile.mkdtemp(".recording", f"{target.stem}.", target.resolve().parent))
    try:
        yield str(folder)
    finally:
        with explained("write", output):
            seen.update(note.stem for note in folder.glob(f"*{NOTE}"))
            _move_out(folder, target, logs)
            shutil.rmtree(folder)


def _move_out(folder: Path, target: Path, logs: list[Path]) -> None:
    """Where there are both logs and snapshots, the output's ending says which gets its name."""
    wants_snapshot = target.suffix.lower() in (SNAPSHOT, ".pkl")
    parts = [part for part in folder.iterdir() if part.suffix not in (NOTE, STACKS)]
    for part in sorted(parts, key=lambda part: ((part.suffix == SNAPSHOT) != wants_snapshot, -part.stat().st_size)):
        ending = "" if part.suffix == SNAPSHOT else ".csv" if wants_snapshot else target.suffix
        logs.append(target.with_name(f"{target.stem}.pid{part.name}{ending}") if logs else target)
        part.replace(logs[-1].resolve())
        stacks, beside = (path.with_name(path.name + STACKS) for path in (part, logs[-1]))
        if stacks.exists():
            stacks.replace(beside)
        else:
            beside.unlink(missing_ok=True)  # it was of the log that this one replaced


def record_command(
    command: Sequence[str],
    output: PathLike,
    *,
    cupy: bool = False,
    stacks: bool = False,
    device: str = "auto",
    capacity: str | int | None = None,
) -> Recording:
    """Runs a Python program, unmodified and in any environment, and records its RMM or PyTorch allocations.

    `cupy` routes CuPy's allocations through RMM, so that they are logged too. `stacks` keeps the Python stack of each.
    With `device="sim"`, a program that only allocates through RMM needs no GPU.
    """
    if not command:
        raise InputError("there is no command to record")
    simulated = one_of("auto", "sim")(str(device)) == "sim"
    if capacity is not None and not simulated:
        raise InputError("--capacity is the size of the simulated device: add --device sim")
    size = simulated_capacity(capacity)
    check_writable(output, inputs=[word for word in command if len(word) < _LONGEST_NAME and Path(word).is_file()])
    logs: list[Path] = []
    seen: set[str] = set()
    with _collected(output, logs, seen) as folder:
        search_path = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH", "")]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            hook.FOLDER_VARIABLE: folder,
            hook.CUPY_VARIABLE: "1" * cupy,
            hook.STACKS_VARIABLE: "1" * stacks,
            hook.CAPACITY_VARIABLE: str(size) * simulated,
        }
        if simulated:  # no kernel may be given a made-up address
            variables["CUDA_VISIBLE_DEVICES"] = ""
        with explained("run", command[0]):
            process = subprocess.Popen(command, env=os.environ | variables)
        code = _wait(process)
    return Recording(code if code >= 0 else _SIGNAL_BASE - code, logs, frozenset(seen))


def _wait(process: "subprocess.Popen[bytes]") -> int:
    """Ctrl-C reaches the program by itself, which decides what to do about it. SIGTERM is passed on."""
    with ExitStack() as stack:
        try:
            previous = signal.signal(signal.SIGTERM, lambda number, frame: process.terminate())
            stack.callback(signal.signal, signal.SIGTERM, previous)
        except ValueError:
            pass  # only the main thread gets signals
        while True:
            try:
                return process.wait()
            except KeyboardInterrupt:
                continue


@contextmanager
def record(output: PathLike, *, cupy: bool = False, stacks: bool = False) -> Iterator[list[Path]]:
    """Logs this process's RMM allocations inside a `with` block. The list is filled with the logs at its end."""
    logs: list[Path] = []
    with _collected(output, logs, set()) as folder, ExitStack() as stack:
        recorder = Recorder(rmm(), Log(folder, stacks))
        stack.callback(recorder.stop)
        recorder.start()
        if cupy:
            import cupy as library

            stack.callback(library.cuda.set_allocator, library.cuda.get_allocator())
            route_cupy_through_rmm()
        yield logs
