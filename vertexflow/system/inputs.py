"""The files that are read: a record of them, so that no output replaces one, and which of them MPI allows."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from vertexflow.errors import InputError
from vertexflow.system.machine import mpi_ranks
from vertexflow.system.streams import descriptor_named

_record: ContextVar[list[str] | None] = ContextVar("record", default=None)


def admit_input(path: str | os.PathLike[str]) -> None:
    """Every reader calls this before it opens a user's file, or standard input for "-"."""
    name = "/dev/stdin" if str(path) == "-" else os.path.expanduser(path)
    if mpi_ranks() > 1 and _reaches_one_rank(name):
        raise InputError(
            f"cannot read {str(path)!r} under MPI: every rank opens the input, "
            "and standard input or a named pipe reaches only one. Name a file or a store"
        )
    if (record := _record.get()) is not None:
        record.append(name)


@contextmanager
def recording_inputs() -> Iterator[list[str]]:
    """The paths that this thread reads during the block, with the side files that a format finds."""
    record: list[str] = []
    token = _record.set(record)
    try:
        yield record
    finally:
        _record.reset(token)


def _reaches_one_rank(name: str) -> bool:
    """A pipe that a rank's own shell made for it, as in `<(zcat links.gz)`, is that rank's alone."""
    descriptor = descriptor_named(name)
    if descriptor == 0:
        return not os.path.isfile(name)
    return descriptor is None and os.path.exists(name) and stat.S_ISFIFO(os.stat(name).st_mode)
