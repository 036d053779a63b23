"""One exchange between all workers: arrays for those that need them, and a header whose total all need.

A few workers send each other their headers in front of the arrays, and each works out the same total. Among
many, those headers would outweigh a quiet superstep's messages. So they go to worker 0 alone, which sends the
total back in a second exchange, and two other workers send each other nothing unless they have arrays.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from vertexflow.runtime.transport import wire
from vertexflow.runtime.transport.base import FEW, Transport
from vertexflow.system.shared_file import Array

Header = list[Any]
Fold = Callable[[Sequence[Header]], Header]  # from every worker's header, in order, to their total
Received = Sequence[list[bytes]]  # by worker: the bytes of each array that it sent


class Batches:
    """It counts every byte that it sends."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._peers = [peer for peer in range(transport.workers) if peer != transport.worker]
        self.bytes_to = [0] * transport.workers
        self.waiting_seconds = 0.0

    def swap(
        self, header: Header, outgoing: Sequence[Sequence[Array]], fold: Fold
    ) -> tuple[Header, Received]:
        """Send each peer its arrays. Return the total of all headers, and what each peer sent."""
        worker, workers = self._transport.worker, self._transport.workers
        if workers <= FEW:
            headers, fields = self._send(header, self._peers, outgoing)
            return fold(headers), fields
        headers, fields = self._send(header, [0] if worker else [], outgoing)
        batches: list[wire.Batch] = [b""] * workers
        if not worker:
            total = fold(headers)
            batches[1:] = [wire.encode(total)] * (workers - 1)
        received = self._exchange(batches)
        return wire.decode(received[0])[0] if worker else total, fields

    def swap_arrays(self, outgoing: Sequence[Sequence[Array]]) -> Received:
        return self._send([], [], outgoing)[1]

    def _send(
        self, header: Header, readers: Sequence[int], outgoing: Sequence[Sequence[Array]]
    ) -> tuple[list[Any], Received]:
        """Only the `readers` get the header. In the place of a header that we do not get is None."""
        batches: list[wire.Batch] = [b""] * len(outgoing)
        for peer in self._peers:
            if outgoing[peer] or peer in readers:
                batches[peer] = wire.encode(header if peer in readers else None, outgoing[peer])
        headers: list[Any] = [None] * len(batches)
        fields: list[list[bytes]] = [[]] * len(batches)
        headers[self._transport.worker] = header
        for peer, batch in enumerate(self._exchange(batches)):
            if batch:
                headers[peer], fields[peer] = wire.decode(batch)
        return headers, fields

    def _exchange(self, batches: list[wire.Batch]) -> Sequence[wire.Batch]:
        for peer in self._peers:
            if batches[peer]:
                self.bytes_to[peer] += len(batches[peer])
        began = time.perf_counter()
        received = self._transport.exchange(batches)
        self.waiting_seconds += time.perf_counter() - began
        return received
