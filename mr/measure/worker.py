"""The worker's side: a process that imports everything once, then forks a fresh child for each cell.

It never starts CUDA or MPI itself, so forking is safe. If a child dies, it exits with 128 plus the signal,
which closes the connection and tells the parent what happened.
"""

import ctypes
import os
import signal
import sys
from multiprocessing.connection import Connection
from typing import NoReturn

from ..errors import InputError

SIGNAL_BASE = 128
READY = "ready"
_DELIVERED = 77
"""A child's exit code once it has sent its result. An allocator that calls exit(0) must not pass for that."""
_PR_SET_PDEATHSIG = 1


def _die_with(parent: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _serve_one(connection: Connection) -> NoReturn:
    from .measurement import cell_phases, measure

    def rendezvous() -> None:
        connection.send(READY)
        connection.recv()

    code = 1
    try:
        job = connection.recv()
        reply: object
        try:
            reply = measure(job, rendezvous)
        except InputError as error:
            reply = error
        except Exception as error:
            reply = job.cell.result("error", reason=f"{type(error).__name__}: {error}"), cell_phases().tree()
        sys.stdout.flush()
        connection.send(reply)
        code = _DELIVERED
    except SystemExit as request:
        code = request.code if isinstance(request.code, int) else 1
    finally:
        os._exit(code)


def main(descriptor: int, parent: int) -> int:
    _die_with(parent)
    import scipy.special  # noqa: F401

    from ..devices.libraries import rmm
    from . import measurement  # noqa: F401

    rmm()
    connection = Connection(descriptor)
    while connection.poll(None):
        me = os.getpid()
        if not (child := os.fork()):
            _die_with(me)
            _serve_one(connection)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code != _DELIVERED:
            return code if code >= 0 else SIGNAL_BASE - code
    return 0


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), int(sys.argv[2])))
