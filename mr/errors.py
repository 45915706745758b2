"""The errors that mrbench raises on purpose. The command line prints each as one line."""


class MrbenchError(Exception):
    """Base of both errors."""

    exit_code = 1


class InputError(MrbenchError):
    """Something the caller gave, or the machine's set-up, has to change."""

    exit_code = 2


class RunError(MrbenchError):
    """The input was fine, but the work could not be done."""


class Unsupported(Exception):
    """A resource cannot run this trace here. It becomes a result's status, and the message its reason."""


class NeedsWorker(Exception):
    """A resource would change this process for good, so it has to run in a worker."""
