"""Files that several processes map: nameless ones in memory, and those of a store.

A nameless file vanishes with its last user, so even SIGKILL leaves nothing behind. On Linux it does not count
against /dev/shm, which containers keep small.
"""

import contextlib
import math
import mmap
import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def create() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("vertexflow")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def write_at(file: int, data: bytes | memoryview, offset: int) -> None:
    written = 0
    while written < len(data):  # one call moves at most 2 GiB
        written += os.pwrite(file, memoryview(data)[written:] if written else data, offset + written)


class Window:
    """Reads a file that another process writes, where it lies."""

    def __init__(self, file: int) -> None:
        self.file = file
        self._mapped = memoryview(b"")

    def up_to(self, end: int) -> memoryview:
        """The file's bytes, at least that far."""
        if end > len(self._mapped):
            self._mapped = memoryview(_OnDisk(self.file, 0, access=mmap.ACCESS_READ))
        return self._mapped


def sync_folder(folder: os.PathLike[str]) -> None:
    """Make the names in a folder last through a power cut."""
    file = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(file)
    finally:
        os.close(file)


class Place(NamedTuple):
    """Where an array lies in a file."""

    dtype: str
    length: int
    offset: int


class Writer(NamedTuple):
    """An array in a file, whose slices can be assigned.

    Writing costs half of what a mapping's page faults do, and a full disk is an error instead of a SIGBUS.
    """

    file: int
    place: Place

    def __setitem__(self, items: slice, values: Array) -> None:
        values = np.ascontiguousarray(values, self.place.dtype)
        offset = self.place.offset + (items.start or 0) * values.itemsize
        write_at(self.file, values.view(np.uint8).data, offset)


class _OnDisk(mmap.mmap):
    """A mapping whose pages can be read again from its file."""


@dataclass
class ArrayFile:
    """Named arrays in one open file, which one process fills and others map."""

    file: int = field(default_factory=create)
    places: dict[str, Place] = field(default_factory=dict)
    on_disk: bool = False

    def allocate(self, arrays: dict[str, tuple[Any, int]]) -> dict[str, Writer]:
        """Make room for a dtype and a length under each name. Each array begins on a page."""
        end = 0
        for name, (dtype, length) in arrays.items():
            self.places[name] = Place(np.dtype(dtype).str, length, end)
            end += (np.dtype(dtype).itemsize * length // mmap.PAGESIZE + 1) * mmap.PAGESIZE
        os.ftruncate(self.file, end)
        return {name: Writer(self.file, place) for name, place in self.places.items()}

    def fill(self, arrays: dict[str, Array]) -> None:
        writers = self.allocate({name: (array.dtype, len(array)) for name, array in arrays.items()})
        for name, array in arrays.items():
            writers[name][:] = array

    def map(self, access: int = mmap.ACCESS_READ) -> dict[str, Array]:
        memory = (_OnDisk if self.on_disk else mmap.mmap)(self.file, 0, access=access)
        return {name: np.frombuffer(memory, *place) for name, place in self.places.items()}

    def map_and_close(self) -> dict[str, Array]:
        with contextlib.closing(self):
            return self.map()

    def close(self) -> None:
        """Arrays that are mapped stay valid."""
        os.close(self.file)


def on_disk(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An array to fill, in a temporary file, so that `drop_pages` frees its memory.

    It is in memory if no file can hold it: it is of objects, or the disk has no room.
    """
    import tempfile

    size = math.prod(shape) * dtype.itemsize
    if size and not dtype.hasobject and hasattr(os, "posix_fallocate"):
        with contextlib.suppress(OSError), tempfile.TemporaryFile() as file:
            os.posix_fallocate(file.fileno(), 0, size)  # or a full disk would be a SIGBUS later
            return np.frombuffer(_OnDisk(file.fileno(), size), dtype).reshape(shape)
    return np.empty(shape, dtype)


def drop_pages(*arrays: Array | None) -> None:
    """Give back the memory of the files on disk that these arrays lie in. Other arrays are left alone."""
    for array in arrays:
        holder: Any = array
        while isinstance(holder, np.ndarray | memoryview):
            holder = holder.base if isinstance(holder, np.ndarray) else holder.obj
        if isinstance(holder, _OnDisk):
            holder.madvise(mmap.MADV_DONTNEED)
