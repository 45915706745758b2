"""The worker's side: a process that imports everything once, then forks a child to run each task.

It never starts CUDA or MPI itself, so forking is safe. Each child has its own connection to the parent.
"""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any, NamedTuple, NoReturn

from ..devices.simulated.runtime import enter_worker
from ..errors import MrbenchError, RunError, Unsupported

_PR_SET_PDEATHSIG = 1

Ask = Callable[[object], Any]
"""Sends the parent a message, and waits for its answer."""


class Fork(NamedTuple):
    """Starts a child. It inherits the shared objects, which therefore cross the pipe only once."""

    kept: frozenset[int]
    added: dict[int, object]


class Reap(NamedTuple):
    """Asks for a child's exit code, which is None while it runs."""

    pid: int
    wait: bool


class Task(NamedTuple):
    function: Callable[..., object]
    """It is called with the shared object, or else with an `Ask`, and then `arguments`."""
    shared: int | None
    arguments: tuple[Any, ...]


class Waiting(NamedTuple):
    """From a task that needs an answer to go on."""

    message: Any


def _die_with_parent() -> None:
    """If the parent is gone already, its connection is closed, which ends this process too."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _run_tasks(connection: Connection, shared: dict[int, object]) -> NoReturn:
    def ask(message: object) -> Any:
        connection.send(Waiting(message))
        return connection.recv()

    enter_worker()
    code = 1
    try:
        while task := connection.recv():
            try:
                reply = task.function(ask if task.shared is None else shared[task.shared], *task.arguments)
            except (MrbenchError, Unsupported) as error:
                reply = error
            except Exception as error:
                reply = RunError(f"{type(error).__name__}: {error}")
            sys.stdout.flush()
            connection.send(reply)
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else 1
    finally:
        os._exit(code)


def serve(descriptor: int, imports: list[str]) -> NoReturn:
    _die_with_parent()
    for module in imports:
        import_module(module, __package__)
    connection = Connection(descriptor)
    shared: dict[int, object] = {}
    while True:
        try:
            request: Fork | Reap = connection.recv()
        except EOFError:
            os._exit(0)
        if isinstance(request, Reap):
            ended, status = os.waitpid(request.pid, 0 if request.wait else os.WNOHANG)
            connection.send(os.waitstatus_to_exitcode(status) if ended else None)
            continue
        shared = {key: value for key, value in shared.items() if key in request.kept} | request.added
        with Connection(recv_handle(connection)) as own:
            if not (child := os.fork()):
                _die_with_parent()
                connection.close()
                _run_tasks(own, shared)
        os.setpgid(child, child)  # so that whatever it starts can be killed with it
        connection.send(child)
