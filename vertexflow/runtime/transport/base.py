"""What a transport must do: move encoded batches between workers. Each exchange is also the barrier."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from vertexflow.runtime.transport import wire
from vertexflow.runtime.transport.beacon import Beacon
from vertexflow.runtime.transport.wire import Batch
from vertexflow.system.shared_file import Array

FEW = 8  # workers: up to this many, it is quickest for each to talk to every other
_STREAMED_BYTES = 2**22  # from one worker to all, in one exchange
_LEAST_PIECE_BYTES = 2**16


class Transport(Protocol):
    worker: int
    workers: int
    workers_here: int  # those that share this machine's memory
    shares_memory: bool  # the workers are in one process, so `exchange` can hand over any object
    beacon: Beacon

    def exchange(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        """Give `batches[p]` to each worker p, and return what each gave us. Our own comes back as it is.

        An empty batch costs next to nothing. What is returned may be overwritten by the next call.
        """

    def release(self) -> None:
        """Give back the memory that large exchanges took. Every worker calls it at the same point."""


def share(transport: Transport, value: Any) -> list[Any]:
    """Every worker's value. This exchange carries no messages, and is not counted as traffic."""
    batches = transport.exchange([wire.encode(value)] * transport.workers)
    return [wire.decode(batch)[0] if batch else None for batch in batches]


def exchange_arrays(transport: Transport, outgoing: Sequence[Sequence[Array]]) -> list[Sequence[Array]]:
    """Swap a few flat arrays with every worker. Each has the dtypes of the ones we keep for ourselves.

    Neither end may change them afterwards.
    """
    if transport.shares_memory:
        return list(transport.exchange(outgoing))  # type: ignore[arg-type]
    own = outgoing[transport.worker]
    batches = [
        b"" if to == transport.worker else wire.encode(None, arrays) for to, arrays in enumerate(outgoing)
    ]
    received = [
        [np.frombuffer(raw, like.dtype) for raw, like in zip(wire.decode(batch)[1], own, strict=True)]
        if batch
        else own
        for batch in transport.exchange(batches)
    ]
    transport.release()
    return received


def stream_arrays(transport: Transport, outgoing: Sequence[Array], incoming: Sequence[Array]) -> None:
    """Copy each peer's array of `outgoing` into its array of `incoming` for us, which has the same length.

    They go a piece at a time, so that however large they are, the transport takes little memory.
    """
    piece = max(_LEAST_PIECE_BYTES, _STREAMED_BYTES // transport.workers)
    for first in range(0, max(share(transport, max(array.nbytes for array in outgoing))), piece):
        batches = [array.view(np.uint8)[first : first + piece].data for array in outgoing]
        for array, batch in zip(incoming, transport.exchange(batches), strict=True):
            array.view(np.uint8)[first : first + piece] = np.frombuffer(batch, np.uint8)


class Alone:
    """The transport of a single worker."""

    worker, workers, workers_here = 0, 1, 1
    shares_memory = True

    def __init__(self) -> None:
        self.beacon = Beacon()

    def exchange(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return batches

    def release(self) -> None:
        pass
