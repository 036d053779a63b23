"""The wire format. A batch is one msgpack array: a small header, then arrays as raw `bin` fields."""

from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from vertexflow.system.shared_file import Array

Batch = bytes | memoryview

PIECE_BYTES = 2**30  # a `bin` ends at 4 GiB, so a longer array goes as a list of pieces


def encode(header: Any, arrays: Sequence[Array] = ()) -> Batch:
    packer = msgpack.Packer(autoreset=False, buf_size=1024)
    packer.pack([header, *map(_field, arrays)])
    batch: memoryview = packer.getbuffer()
    return batch


def decode(batch: Batch) -> tuple[Any, list[bytes]]:
    """The header, and the bytes of each array."""
    header, *fields = msgpack.unpackb(batch)
    return header, [b"".join(field) if isinstance(field, list) else field for field in fields]


def _field(array: Array) -> memoryview | list[memoryview]:
    raw = array.view(np.uint8).data
    if len(raw) <= PIECE_BYTES:
        return raw
    return [raw[first : first + PIECE_BYTES] for first in range(0, len(raw), PIECE_BYTES)]
