"""The wire format. A batch is one msgpack array: a small header, then arrays as raw `bin` fields."""

from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from vertexflow.runtime.shard import Array

PIECE_BYTES = 2**30  # a `bin` ends at 4 GiB, so a longer array goes as a list of pieces


def encode(header: Any, arrays: Sequence[Array] = ()) -> bytes:
    batch: bytes = msgpack.packb([header, *map(_field, arrays)], buf_size=1024)
    return batch


def decode(batch: bytes | memoryview) -> tuple[Any, list[bytes]]:
    """The header, and the bytes of each array."""
    header, *fields = msgpack.unpackb(batch)
    return header, [b"".join(field) if isinstance(field, list) else field for field in fields]


def _field(array: Array) -> memoryview | list[memoryview]:
    raw = array.view(np.uint8).data
    if len(raw) <= PIECE_BYTES:
        return raw
    return [raw[first : first + PIECE_BYTES] for first in range(0, len(raw), PIECE_BYTES)]
