"""The parent's side: runs each cell in a worker process, and turns its death into a result."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from ..errors import InputError
from ..results.model import Result
from ..results.phases import Phase
from .measurement import Job, cell_phases
from .worker import READY, SIGNAL_BASE

_POLL_S = 0.25
_STDERR = 2


class Workers:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def measure(self, job: Job, rendezvous: Callable[[], None]) -> tuple[Result, Phase]:
        process, connection = self._running = self._running or self._start()
        deadline = time.monotonic() + self._timeout_s
        try:
            connection.send(job)
            while time.monotonic() < deadline:
                if not connection.poll(_POLL_S):
                    if process.poll() is not None:
                        raise EOFError
                elif isinstance(reply := connection.recv(), InputError):
                    raise reply
                elif reply != READY:
                    result: tuple[Result, Phase] = reply
                    return result
                else:
                    arrived = time.monotonic()
                    rendezvous()
                    deadline += time.monotonic() - arrived  # waiting for other ranks is no hang
                    connection.send(None)
            reason = f"timed out after {self._timeout_s:g} s and was killed with SIGKILL (see --timeout)"
        except (EOFError, OSError):
            reason = _how_it_died(process.wait())
        self.close()
        return job.cell.result("error", reason=reason), cell_phases().tree()

    def close(self) -> None:
        """The next cell then starts from a new interpreter, with a new address-space layout."""
        if self._running:
            (process, connection), self._running = self._running, None
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            connection.close()

    @staticmethod
    def _start() -> tuple["subprocess.Popen[bytes]", Connection]:
        ours, theirs = Pipe()
        # The worker finds modules where this process does. BLAS threads would not survive its forks.
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno()), str(os.getpid())],
                env=os.environ | variables,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,  # whatever an allocator prints must not spoil --json
                start_new_session=True,
            )
        return process, ours


def _how_it_died(code: int) -> str:
    number = -code if code < 0 else code - SIGNAL_BASE
    if number in set(signal.Signals):
        return f"the worker was killed by {signal.Signals(number).name} ({signal.strsignal(number)})"
    return f"the worker exited with code {code} before it gave a result"
