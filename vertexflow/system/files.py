"""Files and folders that appear whole or not at all: they are written under a hidden name and renamed."""

import ctypes
import fcntl
import os
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vertexflow.errors import InputError, RunError
from vertexflow.system.shared_file import sync_folder
from vertexflow.system.streams import descriptor_named

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2  # Linux's numbers

_cleanups: list[Callable[[], None]] = []  # one for each write in progress
os.register_at_fork(after_in_child=_cleanups.clear)  # a child must not remove its parent's files


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether a path names an open descriptor, a pipe or a device, which is written to and never replaced."""
    path = Path(path).expanduser()
    return descriptor_named(path) is not None or (path.exists() and not (path.is_file() or path.is_dir()))


def check_output(path: str | os.PathLike[str], suffixes: tuple[str, ...] | None = None) -> None:
    """Refuse a path that could not be written, before any work is spent on its contents."""
    path = Path(path).expanduser()
    if str(path) == "-":
        raise InputError("cannot write -: name a file. Without --output, the rows go to standard output")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if (descriptor := descriptor_named(path)) is not None:
        if not path.exists() or fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise InputError(f"cannot write {path}: it is not open for writing")
        return
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    can_create = is_stream(path) or os.access(path.parent, os.W_OK)
    if not can_create or (path.exists() and not os.access(path, os.W_OK)):
        raise InputError(f"cannot write {path}: permission denied")


@contextmanager
def open_output(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a path that a user named for writing. A file is replaced atomically; a stream is appended to."""
    if not is_stream(path):
        with atomic(path) as temporary, temporary.open("wb") as file:
            yield file
        return
    # Opening /dev/stdout by name would truncate the file behind it, so its descriptor is used.
    descriptor = descriptor_named(path)
    with naming_failures(path):
        if descriptor == 1 and sys.stdout:
            sys.stdout.flush()
        with open(Path(path).expanduser() if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream


@contextmanager
def atomic(path: str | os.PathLike[str], partial: str | None = None) -> Iterator[Path]:
    """A temporary file that replaces the file `path` if the block succeeds, and is removed if it does not.

    The new file is on the disk when the block ends, with the old one's permissions. A failure is a RunError.
    `partial` names the temporary file, for a sole writer that wants to overwrite what SIGKILL left behind.
    """
    final = Path(path).expanduser().resolve()
    temporary = final.with_name(partial or f".{os.urandom(6).hex()}.partial{final.suffix}")
    with naming_failures(path), _cleaning_up(lambda: temporary.unlink(missing_ok=True)):
        temporary.open("wb" if partial else "xb").close()
        if final.exists():
            shutil.copymode(final, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(final)
        with suppress(OSError):  # not every folder can be synced, and the file is already in place
            sync_folder(final.parent)


@contextmanager
def atomic_folder(path: str | os.PathLike[str], label: str) -> Iterator[Path]:
    """An empty folder that replaces the folder `path` if the block succeeds. Messages call it `label`.

    One process at a time may write a path. Whatever ends the process, the old folder or the new one is kept.
    """
    final = Path(path).expanduser().resolve()
    # The name is fixed, so that the next attempt finds what a killed one left.
    hidden = final.with_name(f".{final.name}.vertexflow-partial")
    new, old = hidden / "new", hidden / "old"

    def roll_back() -> None:
        if old.exists() and not final.exists():
            old.rename(final)  # if this fails, nothing below is removed
        for leftover in new, old:
            shutil.rmtree(leftover, ignore_errors=True)
            with suppress(OSError):
                leftover.unlink()  # a folder may have changed places with a file

    def clean_up() -> None:
        roll_back()
        shutil.rmtree(hidden, ignore_errors=True)

    with naming_failures(label):
        hidden.mkdir(exist_ok=True)
        with (hidden / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"another process is writing {label}") from None
            with _cleaning_up(clean_up):
                roll_back()
                new.mkdir()
                yield new
                if not _exchange(new, final):
                    if final.exists():
                        final.rename(old)
                    new.rename(final)
                sync_folder(final.parent)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two paths in one step. It fails if either is missing, outside Linux and on some file systems."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return bool(rename and rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0)


@contextmanager
def naming_failures(subject: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {subject}: {error.strerror or error}") from None


@contextmanager
def _cleaning_up(clean_up: Callable[[], None]) -> Iterator[None]:
    """Call `clean_up` when the block ends, even if SIGTERM or SIGHUP ends the process inside it.

    A signal that the program handles or ignores is left alone. Only the main thread can catch signals.
    """
    signals = (signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    caught = [number for number in signals if signal.getsignal(number) == signal.SIG_DFL]
    _cleanups.append(clean_up)
    try:
        for number in caught:
            signal.signal(number, _clean_up_and_die)
        yield
    finally:
        try:
            clean_up()
        finally:
            _cleanups.remove(clean_up)
            for number in caught:
                signal.signal(number, signal.SIG_DFL)


def _clean_up_and_die(number: int, frame: object) -> None:
    for clean_up in _cleanups[::-1]:
        with suppress(OSError):
            clean_up()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process survives a signal that it does not handle
