"""The process's own open descriptors: the three standard streams, and paths such as /dev/stdout."""

import os
import re
import sys
from pathlib import Path

from vertexflow.system.machine import mpi_ranks

_MOST_LINKS = 40  # as Linux allows


def fill_closed_streams() -> None:
    """Open the null device on each of the descriptors 0 to 2 that is closed.

    Otherwise the next file to be opened takes that number, and whatever is printed lands in it.
    """
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def discard(descriptor: int) -> None:
    """Send all further writes to a descriptor, buffered ones included, to the null device."""
    with open(os.devnull, "wb") as null:
        os.dup2(null.fileno(), descriptor)


def descriptor_named(path: str | os.PathLike[str]) -> int | None:
    """The descriptor that a path stands for: 1 for /dev/stdout, /dev/fd/1 or a link to either."""
    link = Path(path).expanduser()
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(link.parent)
        if link.name.isdecimal() and re.fullmatch(rf"/dev/fd|/proc/{os.getpid()}(/task/\d+)?/fd", folder):
            return int(link.name)
        if not os.path.islink(link):
            break
        link = Path(folder, link.readlink())
    return None


def prints_to_terminal() -> bool:
    """Whether a person reads standard output. Open MPI gives a rank a terminal even if its job has none."""
    return sys.stdout.isatty() and mpi_ranks() == 1 and "OMPI_COMM_WORLD_SIZE" not in os.environ
