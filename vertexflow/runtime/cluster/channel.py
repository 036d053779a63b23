"""The line between the Engine and one worker process, for jobs and their outcomes. No batch travels here."""

import os
import pickle
import struct
from itertools import pairwise
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any

from vertexflow.system.shared_file import ArrayFile, Window, write_at

_LARGE = 2**16


class Channel:
    """Pickles over a socket. Large arrays go through a shared file instead, and are read where they lie.

    Those arrays are valid until either end sends large arrays again.
    """

    def __init__(self, connection: int, buffer: int) -> None:
        self.connection = Connection(connection)
        self._buffer = Window(buffer)

    def send(self, message: Any, inline: bool = False) -> None:
        """`inline` keeps all in the socket, for a message that others may follow before it is read."""
        ends = [0]

        def keep_inline(buffer: pickle.PickleBuffer) -> bool:
            raw = buffer.raw()
            if len(raw) >= _LARGE:
                write_at(self._buffer.file, raw, _aligned(ends[-1]))
                ends.append(_aligned(ends[-1]) + len(raw))
            return len(raw) < _LARGE

        pickled = pickle.dumps(message, protocol=5, buffer_callback=None if inline else keep_inline)
        self.connection.send_bytes(struct.pack(f"{len(ends) + 1}q", len(ends), *ends) + pickled)

    def receive(self) -> Any:
        """The next message, or None once the other end has gone."""
        try:
            packet = memoryview(self.connection.recv_bytes())
        except (EOFError, OSError):
            return None
        (count,) = struct.unpack_from("q", packet)
        ends = struct.unpack_from(f"{count}q", packet, 8)
        buffers = [self._buffer.up_to(end)[_aligned(first) : end] for first, end in pairwise(ends)]
        return pickle.loads(packet[8 + 8 * count :], buffers=buffers)

    def send_file(self, file: ArrayFile, process: int) -> None:
        self.send(file)
        send_handle(self.connection, file.file, process)
        os.set_blocking(self.connection.fileno(), True)  # that call applies the user's default socket timeout

    def map_file(self) -> dict[str, Any]:
        """The arrays of the next file that is sent."""
        file: ArrayFile = self.receive()
        file.file = recv_handle(self.connection)
        os.set_blocking(self.connection.fileno(), True)
        return file.map_and_close()


def _aligned(offset: int) -> int:
    return -(-offset // 64) * 64
