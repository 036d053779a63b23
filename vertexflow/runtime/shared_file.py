"""Nameless files in memory. They vanish with their last user, so even SIGKILL leaves nothing behind.

On Linux they do not count against /dev/shm, which containers keep small.
"""

import mmap
import os
import tempfile
from typing import Any, NamedTuple

import numpy as np

from vertexflow.runtime.shard import Array


def create() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("vertexflow")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def write_at(file: int, data: bytes | memoryview, offset: int) -> None:
    written = 0
    while written < len(data):  # one call moves at most 2 GiB
        written += os.pwrite(file, memoryview(data)[written:] if written else data, offset + written)


def read_at(file: int, size: int, offset: int) -> bytes:
    data = os.pread(file, min(size, 2**30), offset)
    return data + read_at(file, size - len(data), offset + len(data)) if 0 < len(data) < size else data


class Place(NamedTuple):
    """Where an array lies in a file."""

    dtype: str
    length: int
    offset: int


def map_arrays(file: int, places: dict[str, Place], access: int = mmap.ACCESS_READ) -> dict[str, Array]:
    memory = mmap.mmap(file, 0, access=access)
    return {name: np.frombuffer(memory, *place) for name, place in places.items()}


def lay_out(arrays: dict[str, tuple[Any, int]]) -> tuple[dict[str, Place], int]:
    """A place for each array, each beginning on a page, and the size of the file that holds them."""
    places, end = {}, 0
    for name, (dtype, length) in arrays.items():
        places[name] = Place(np.dtype(dtype).str, length, end)
        end += (np.dtype(dtype).itemsize * length // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    return places, end


class SharedArrays:
    """Arrays that one process fills and others map."""

    def __init__(self) -> None:
        self.file = create()
        self.places: dict[str, Place] = {}

    def allocate(self, arrays: dict[str, tuple[Any, int]]) -> dict[str, Array]:
        self.places, size = lay_out(arrays)
        os.ftruncate(self.file, size)
        return map_arrays(self.file, self.places, mmap.ACCESS_WRITE)
