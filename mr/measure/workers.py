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
from multiprocessing.reduction import send_handle
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from ..errors import RunError
from .worker import Fork, Reap, Task, Waiting

T = TypeVar("T")
_POLL_S = 0.25
_STDERR = 2
_SERVE = f"import sys; from {__package__}.worker import serve; serve(int(sys.argv[1]), sys.argv[2:])"


class Interpreter(NamedTuple):
    executable: str
    search_path: str
    """For PYTHONPATH."""


class Child:
    """One forked process. Only the time spent waiting for it counts towards its timeout."""

    def __init__(self, pid: int, connection: Connection, reap: Callable[[Reap], int | None], timeout_s: float) -> None:
        self.pid, self._connection, self._reap, self._timeout_s = pid, connection, reap, timeout_s
        self._left_s = timeout_s
        self._code: int | None = None

    def send(self, message: object) -> None:
        if isinstance(message, Task):
            self._left_s = self._timeout_s
        with suppress(OSError):  # `receive` reports its death
            self._connection.send(message)

    def receive(self) -> Any:
        """A `Waiting`, or the task's result. Raises what the task raised, or RunError if the process died."""
        deadline = time.monotonic() + self._left_s
        try:
            while not self._connection.poll(_POLL_S):
                if time.monotonic() > deadline:
                    raise RunError(f"timed out after {self._timeout_s:g} s and was killed with SIGKILL (see --timeout)")
                if (code := self._reap(Reap(self.pid, wait=False))) is not None:  # its own child holds the pipe open
                    self._code = code
                    raise EOFError
            reply = self._connection.recv()
        except (EOFError, OSError):
            self._code = self._reap(Reap(self.pid, wait=True)) if self._code is None else self._code
            raise RunError(_how_it_died(self._code or 0)) from None
        self._left_s = deadline - time.monotonic()
        if isinstance(reply, Exception):
            raise reply
        return reply

    def close(self) -> None:
        """Waits until it is gone, and with it whatever it held of a GPU."""
        if not self._connection.closed:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._connection.close()
            if self._code is None:
                self._reap(Reap(self.pid, wait=True))


class Worker:
    """One worker process, started on first use, and again after it dies."""

    def __init__(self, imports: tuple[str, ...], timeout_s: float, interpreter: Interpreter | None = None) -> None:
        self._imports, self._timeout_s, self._interpreter = imports, timeout_s, interpreter
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._shared: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._keys = itertools.count()
        self._reusable: Child | None = None
        self._has_answered = False
        self.starting_s = 0.0
        """How long callers have waited for its interpreter to start."""

    def call(
        self,
        function: Callable[..., T],
        *arguments: object,
        shared: object = None,
        answer: Callable[[Any], object] = lambda message: None,
        reuse: bool = False,
    ) -> T:
        """See `Task` for the function's first argument. Raises what it raises, or RunError if the worker dies.

        Each call gets a fresh child process, except that successive calls with `reuse` may have the same one.
        """
        child, self._reusable = self._reusable, None
        if child and not (reuse and (shared is None or shared in self._shared)):
            child.close()
            child = None
        child = child or self.fork(shared)
        try:
            child.send(Task(function, None if shared is None else self._shared[shared], arguments))
            while isinstance(reply := child.receive(), Waiting):
                child.send(answer(reply.message))
            self._reusable = child if reuse else None
        finally:
            if not self._reusable:
                child.close()
        result: T = reply
        return result

    def fork(self, shared: object = None) -> Child:
        process, connection = self.start()
        added = {}
        if shared is not None and shared not in self._shared:
            added[self._shared.setdefault(shared, next(self._keys))] = shared
        ours, theirs = Pipe()
        asked = time.monotonic()
        try:
            with theirs:
                connection.send(Fork(frozenset(self._shared.values()), added))
                send_handle(connection, theirs.fileno(), process.pid)
            pid = connection.recv()
        except (EOFError, OSError):
            code = process.wait()
            self.close()
            raise RunError(_how_it_died(code)) from None
        if not self._has_answered:
            self.starting_s += time.monotonic() - asked
            self._has_answered = True
        return Child(pid, ours, lambda request: self._reap(connection, request), self._timeout_s)

    def start(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        """Calling it early lets the worker's imports overlap with other work."""
        if self._running and self._running[0].poll() is not None:
            self.close()
        self._running = self._running or self._start()
        return self._running

    def close(self) -> None:
        """The next call then starts from a new interpreter, with a new address-space layout."""
        if self._running:
            (process, connection), self._running, self._reusable = self._running, None, None
            self._shared.clear()
            self._has_answered = False
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            connection.close()

    def _reap(self, connection: Connection, request: Reap) -> int | None:
        try:
            connection.send(request)
            code: int | None = connection.recv()
        except (EOFError, OSError):  # the worker died, which kills its children
            return -signal.SIGKILL
        return code

    def _start(self) -> tuple["subprocess.Popen[bytes]", Connection]:
        ours, theirs = Pipe()
        executable, search_path = self._interpreter or (sys.executable, os.pathsep.join(sys.path))
        with theirs:
            process = subprocess.Popen(
                [executable, "-P", "-c", _SERVE, str(theirs.fileno()), *self._imports],
                # BLAS threads would not survive its forks.
                env=os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,  # whatever an allocator prints must not spoil --json
                start_new_session=True,
            )
        return process, ours


class Workers:
    """A worker for each interpreter, and each set of modules that resources want imported before the fork."""

    def __init__(self, imports: tuple[str, ...], timeout_s: float) -> None:
        self._imports, self._timeout_s = imports, timeout_s
        self._workers: dict[object, Worker] = {}

    def importing(self, modules: tuple[str, ...], interpreter: Interpreter | None = None) -> Worker:
        worker = Worker(self._imports + modules, self._timeout_s, interpreter)
        return self._workers.setdefault((modules, interpreter), worker)

    @property
    def starting_s(self) -> float:
        return sum(worker.starting_s for worker in self._workers.values())

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()


def _how_it_died(code: int) -> str:
    if -code in set(signal.Signals):
        return f"the worker was killed by {signal.Signals(-code).name} ({signal.strsignal(-code)})"
    return f"the worker exited with code {code} before it gave a result"
