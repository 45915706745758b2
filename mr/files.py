"""Reading and writing users' files: clear errors, and no half-written output."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from .errors import InputError
from .units import GIB, format_bytes

PathLike = str | os.PathLike[str]
MAX_JSON_BYTES = GIB


@contextmanager
def explained(action: str, path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot {action} {path}: {error.strerror or error}") from None


def is_stream(path: Path) -> bool:
    """Devices and pipes, such as /dev/stdout, must be written to and never replaced."""
    return path.exists() and not path.is_file()


def _scratch_beside(target: Path) -> Path:
    return target.with_name(f".mrbench-{secrets.token_hex(6)}.tmp")


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    with explained("write", path):
        if is_stream(Path(path)):
            with Path(path).open("wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        scratch = _scratch_beside(target)
        try:
            with scratch.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text.encode(errors="replace"))


def check_writable(path: PathLike | None, *, inputs: tuple[PathLike, ...] = ()) -> None:
    """Fail now, not after minutes of measuring, and never write over one of the inputs."""
    if path is None:
        return
    with explained("write", path):
        target = Path(path)
        if target.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if any(target.resolve() == Path(source).resolve() for source in inputs):
            raise InputError(f"cannot write {path}: it is also an input")
        if not is_stream(target):
            probe = _scratch_beside(target.resolve())
            probe.touch()
            probe.unlink()


def make_folder(path: PathLike | None) -> None:
    if path is not None:
        with explained("write to", path):
            Path(path).mkdir(parents=True, exist_ok=True)
            probe = _scratch_beside(Path(path) / "probe")
            probe.touch()
            probe.unlink()


def read_json(path: PathLike) -> Any:
    with explained("read", path), Path(path).open("rb") as file:
        too_large = os.fstat(file.fileno()).st_size > MAX_JSON_BYTES
        if too_large or len(content := file.read(MAX_JSON_BYTES + 1)) > MAX_JSON_BYTES:
            raise InputError(f"{path} is above the limit of {format_bytes(MAX_JSON_BYTES)} for a JSON file")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or is not JSON: {error}") from None
