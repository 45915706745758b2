"""Recording a command, or a block of code."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..devices.libraries import rmm
from ..errors import InputError
from ..files import PathLike, check_writable, explained, is_stream
from . import hook

_SIGNAL_BASE = 128


@dataclass(frozen=True)
class Recording:
    exit_code: int
    """As a shell gives it: 128 plus the signal, if one ended the program."""
    logs: list[Path]
    """One for each process and device that allocated. The longest is first, and has the name asked for."""


@contextmanager
def _collected(output: PathLike, logs: list[Path]) -> Iterator[str]:
    """Processes write into a folder beside the output. If mrbench itself is killed, the logs stay there."""
    target = Path(output)
    check_writable(target)
    if target.suffix == ".gz" or is_stream(target):
        raise InputError(f"cannot record to {output}: a recording goes to a plain file, which you can gzip afterwards")
    folder = Path(tempfile.mkdtemp(".recording", f"{target.stem}.", target.resolve().parent))
    try:
        yield str(folder)
    finally:
        with explained("write", output):
            for part in sorted(folder.iterdir(), key=lambda part: -part.stat().st_size):
                logs.append(target.with_name(f"{target.stem}.pid{part.name}{target.suffix}") if logs else target)
                part.replace(logs[-1].resolve())
            folder.rmdir()


def record_command(command: Sequence[str], output: PathLike, *, cupy: bool = False) -> Recording:
    """Runs a Python program, unmodified and in any environment, and logs its RMM allocations.

    `cupy` routes CuPy's allocations through RMM, so that they are logged too.
    """
    if not command:
        raise InputError("there is no command to record")
    logs: list[Path] = []
    with _collected(output, logs) as folder:
        search_path = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH", "")]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
            hook.FOLDER_VARIABLE: folder,
            hook.CUPY_VARIABLE: "1" if cupy else "",
        }
        with explained("run", command[0]):
            process = subprocess.Popen(command, env=os.environ | variables)
        code = _wait(process)
    return Recording(code if code >= 0 else _SIGNAL_BASE - code, logs)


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
def record(output: PathLike, *, cupy: bool = False) -> Iterator[list[Path]]:
    """Logs this process's RMM allocations inside a `with` block. The list is filled with the logs at its end."""
    logs: list[Path] = []
    with _collected(output, logs) as folder, ExitStack() as stack:
        recorder = hook.Recorder(rmm(), folder)
        stack.callback(recorder.stop)
        recorder.start()
        if cupy:
            import cupy as library

            stack.callback(library.cuda.set_allocator, library.cuda.get_allocator())
            hook.route_cupy_through_rmm(library)
        yield logs
