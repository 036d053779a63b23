"""An array that grows on disk. Its file has no name, so it is deleted when it is closed."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from vertexflow.edges.growing_array import GrowingArray
from vertexflow.system.shared_file import Array, ArrayFile, Place, drop_pages, write_at

PIECE = 2**19  # values in memory at a time


class DiskArray(GrowingArray):
    """Only the newest values are in memory, in the base class. The rest are in the file."""

    def __init__(self, dtype: DTypeLike, folder: Path) -> None:
        super().__init__(dtype)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.truncate(1)  # an empty file cannot be mapped
            self._file = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._file)
        self._stored = 0

    @property
    def size(self) -> int:
        return self._stored + self.length

    def room(self, count: int) -> Array:
        if self.length >= PIECE:
            self.append(self.values)
            self.length = 0
        return super().room(count)

    def write(self, first: int, values: Array) -> None:
        write_at(self._file, values.view(np.uint8).data, first * values.itemsize)
        self._stored = max(self._stored, first + len(values))

    def append(self, values: Array) -> None:
        self.write(self._stored, values)

    def mapped(self) -> Array:
        """All the values. They take memory as they are touched, until `drop_pages`."""
        self.append(self.take())
        places = {"values": Place(self.whole.dtype.str, self._stored, 0)}
        return ArrayFile(self._file, places, on_disk=True).map(mmap.ACCESS_WRITE)["values"]

    def pieces(self, start: int = 0, stop: int | None = None) -> Iterator[Array]:
        values = self.mapped()[start:stop]
        for first in range(0, len(values), PIECE):
            yield values[first : first + PIECE]
            drop_pages(values)
