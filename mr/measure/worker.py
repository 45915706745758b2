"""The worker's side: a process that imports everything once, then forks a child to run each task.

It never starts CUDA or MPI itself, so forking is safe. If a child dies, it exits with 128 plus the signal,
which closes the connection and tells the parent what happened.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, NoReturn

from ..devices.simulated.runtime import enter_worker
from ..errors import MrbenchError, RunError, Unsupported

SIGNAL_BASE = 128
READY = "ready"
_DELIVERED = 77
"""A child's exit code once it has sent its result. An allocator that calls exit(0) must not pass for that."""
_PR_SET_PDEATHSIG = 1


class Fork(NamedTuple):
    """Starts a child. It inherits the shared objects, which therefore cross the pipe only once."""

    kept: frozenset[int]
    added: dict[int, object]


class Task(NamedTuple):
    function: Callable[..., object]
    """It is called with the shared object, or else with a function that waits for the parent, then `arguments`."""
    shared: int | None
    arguments: tuple[Any, ...]
    last: bool


def _die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _run_tasks(connection: Connection, shared: dict[int, object]) -> NoReturn:
    def rendezvous() -> None:
        connection.send(READY)
        connection.recv()

    enter_worker()
    code = 1
    try:
        while task := connection.recv():
            try:
                reply = task.function(rendezvous if task.shared is None else shared[task.shared], *task.arguments)
            except (MrbenchError, Unsupported) as error:
                reply = error
            except Exception as error:
                reply = RunError(f"{type(error).__name__}: {error}")
            sys.stdout.flush()
            connection.send(reply)
            if task.last:
                break
        code = _DELIVERED
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else 1
    finally:
        os._exit(code)


def main(descriptor: int, parent: int, imports: list[str]) -> int:
    _die_with(parent)
    for module in imports:
        import_module(module, __package__)
    connection = Connection(descriptor)
    shared: dict[int, object] = {}
    while True:
        try:
            fork: Fork = connection.recv()
        except EOFError:
            return 0
        shared = {key: value for key, value in shared.items() if key in fork.kept} | fork.added
        me = os.getpid()
        if not (child := os.fork()):
            _die_with(me)
            _run_tasks(connection, shared)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != _DELIVERED:
            return code if code >= 0 else SIGNAL_BASE - code


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
