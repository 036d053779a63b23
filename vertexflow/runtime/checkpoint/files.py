"""A checkpoint file: a checksum of the rest, the length of a msgpack header, that header, and raw arrays.

The header is a tree of plain values. In the place of each array it has an extension value, with the array's
dtype, its shape, and its offset from the end of the header. Nothing is pickled.
"""

import hashlib
import mmap
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import xxhash

from vertexflow.system.files import atomic
from vertexflow.system.shared_file import Array

_CHECKSUM_BYTES, _LENGTH_BYTES = 16, 8
_ARRAY = 1  # the code of the extension type


def write(path: Path, tree: Any, partial: str) -> None:
    """Replace `path` atomically, by way of the file named `partial` in its folder."""
    arrays: list[Array] = []

    def describe(array: Array) -> msgpack.ExtType:
        place = [np.lib.format.dtype_to_descr(array.dtype), array.shape, sum(map(len, arrays))]
        arrays.append(as_bytes(array))
        return msgpack.ExtType(_ARRAY, msgpack.packb(place))

    header = msgpack.packb(tree, default=describe)
    parts = [len(header).to_bytes(_LENGTH_BYTES, "little"), header, *(array.data for array in arrays)]
    checksum = xxhash.xxh3_128()
    for part in parts:
        checksum.update(part)
    with atomic(path, partial) as temporary, temporary.open("wb") as file:
        file.writelines([checksum.digest(), *parts])


def is_whole(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(_CHECKSUM_BYTES) == hashlib.file_digest(file, xxhash.xxh3_128).digest()


def read(path: Path) -> tuple[Any, memoryview]:
    """The header, whose arrays are mapped from the file, and the bytes that follow it."""
    with path.open("rb") as file:
        file.seek(_CHECKSUM_BYTES)
        header = file.read(int.from_bytes(file.read(_LENGTH_BYTES), "little"))
        rest = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[file.tell() :]

    def map_array(code: int, place: bytes) -> Array:
        dtype, shape, offset = msgpack.unpackb(place)
        return np.ndarray(shape, np.lib.format.descr_to_dtype(dtype), rest, offset)

    return msgpack.unpackb(header, ext_hook=map_array), rest


def as_bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
