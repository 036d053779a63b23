"""Output files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vertexflow.errors import InputError, RunError


def check_output(path: str | os.PathLike[str], suffixes: tuple[str, ...] | None = None) -> None:
    """Refuse a path that could not be written, before any work is spent on its contents."""
    path = Path(path).expanduser()
    if str(path) == "-":
        raise InputError("cannot write -: name a file. Without --output, the rows go to standard output")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: permission denied")


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path that replaces `path` if the block succeeds, and is removed if it does not."""
    final = Path(path).expanduser()
    if final.exists() and not final.is_file():  # a pipe or a device is written to, never replaced
        yield final
        return
    final = final.resolve()
    temporary = final.with_name(f".{os.urandom(6).hex()}.partial{final.suffix}")
    try:
        temporary.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(final)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        temporary.unlink(missing_ok=True)
