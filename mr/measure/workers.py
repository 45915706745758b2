"""The parent's side: runs a function in a worker process, and turns the worker's death into an error."""

import itertools
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from ..errors import RunError
from .worker import READY, SIGNAL_BASE, Fork, Task

T = TypeVar("T")
_POLL_S = 0.25
_STDERR = 2


class Worker:
    """One worker process, started on first use, and again after it dies."""

    def __init__(self, imports: tuple[str, ...], timeout_s: float) -> None:
        self._imports, self._timeout_s = imports, timeout_s
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._shared: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._keys = itertools.count()
        self._child_waits = False

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        shared: object = None,
        rendezvous: Callable[[], None] = lambda: None,
        reuse: bool = False,
    ) -> T:
        """See `Task` for the function's first argument. Raises what it raises, or RunError if the worker dies.

        Each call gets a fresh child process, except that successive calls with `reuse` may have the same one.
        """
        process, connection = self.start()
        try:
            self._provide_child(connection, shared, reuse)
            connection.send(Task(function, None if shared is None else self._shared[shared], arguments, not reuse))
            reply = self._await_reply(process, connection, rendezvous)
        except TimeoutError:
            self.close()
            raise RunError(
                f"timed out after {self._timeout_s:g} s and was killed with SIGKILL (see --timeout)"
            ) from None
        except (EOFError, OSError):
            code = process.wait()
            self.close()
            raise RunError(_how_it_died(code)) from None
        if isinstance(reply, Exception):
            self._dismiss_child(connection)
            raise reply
        result: T = reply
        return result

    def start(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        """Calling it early lets the worker's imports overlap with other work."""
        self._running = self._running or self._start()
        return self._running

    def close(self) -> None:
        """The next call then starts from a new interpreter, with a new address-space layout."""
        if self._running:
            (process, connection), self._running, self._child_waits = self._running, None, False
            self._shared.clear()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            connection.close()

    def _provide_child(self, connection: Connection, shared: object, reuse: bool) -> None:
        added = {}
        if shared is not None and shared not in self._shared:
            added[self._shared.setdefault(shared, next(self._keys))] = shared
        if added or not reuse:
            self._dismiss_child(connection)
        if not self._child_waits:
            connection.send(Fork(frozenset(self._shared.values()), added))
        self._child_waits = reuse

    def _dismiss_child(self, connection: Connection) -> None:
        if self._child_waits:
            connection.send(None)
        self._child_waits = False

    def _await_reply(
        self, process: "subprocess.Popen[bytes]", connection: Connection, rendezvous: Callable[[], None]
    ) -> Any:
        deadline = time.monotonic() + self._timeout_s
        while time.monotonic() < deadline:
            if not connection.poll(_POLL_S):
                if process.poll() is not None:
                    raise EOFError
            elif (reply := connection.recv()) != READY:
                return reply
            else:
                arrived = time.monotonic()
                rendezvous()
                deadline += time.monotonic() - arrived  # waiting for other ranks is no hang
                connection.send(None)
        raise TimeoutError

    def _start(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        ours, theirs = Pipe()
        # The worker finds modules where this process does. BLAS threads would not survive its forks.
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        arguments = [str(theirs.fileno()), str(os.getpid()), *self._imports]
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", *arguments],
                env=os.environ | variables,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,  # whatever an allocator prints must not spoil --json
                start_new_session=True,
            )
        return process, ours


class Workers:
    """A worker for each set of modules that resources want imported before the fork."""

    def __init__(self, imports: tuple[str, ...], timeout_s: float) -> None:
        self._imports, self._timeout_s = imports, timeout_s
        self._workers: dict[tuple[str, ...], Worker] = {}

    def importing(self, modules: tuple[str, ...]) -> Worker:
        return self._workers.setdefault(modules, Worker(self._imports + modules, self._timeout_s))

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


def _how_it_died(code: int) -> str:
    number = -code if code < 0 else code - SIGNAL_BASE
    if number in set(signal.Signals):
        return f"the worker was killed by {signal.Signals(number).name} ({signal.strsignal(number)})"
    return f"the worker exited with code {code} before it gave a result"
