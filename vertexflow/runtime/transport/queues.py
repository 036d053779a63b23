"""The transport between workers that are threads of one process."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from queue import Empty, SimpleQueue
from typing import Any

from vertexflow.compile import interrupts
from vertexflow.runtime.transport.beacon import Beacon

_POLL_SECONDS = 0.05  # between looks at whether the run should end


class Abandoned(BaseException):
    """Ends a worker whose peer has failed. As with Ctrl-C, no handler of a program's errors may take it."""


class Queues:
    """Each pair of workers has a queue each way. A batch is handed over as it is, without a copy."""

    shares_memory = True

    def __init__(self, worker: int, queues: list[list[SimpleQueue[Any]]]) -> None:
        self.worker, self.workers, self.workers_here = worker, len(queues), len(queues)
        self.beacon = Beacon()
        self._queues = queues  # by receiver, and then by sender
        self._peers = [peer for peer in range(self.workers) if peer != worker]

    @classmethod
    def connected(cls, workers: int) -> list[Queues]:
        queues: list[list[SimpleQueue[Any]]] = [
            [SimpleQueue() for _ in range(workers)] for _ in range(workers)
        ]
        return [cls(worker, queues) for worker in range(workers)]

    def exchange(self, batches: Sequence[Any]) -> Sequence[Any]:
        self.beacon.beat()
        for peer in self._peers:
            self._queues[peer][self.worker].put(batches[peer])
        received = list(batches)
        for peer in self._peers:
            received[peer] = self._next_from(peer)
        return received

    def abandon(self) -> None:
        """Make each peer that waits for this worker, now or later, raise Abandoned."""
        for peer in self._peers:
            self._queues[peer][self.worker].put(Abandoned)

    def release(self) -> None:
        pass

    def _next_from(self, peer: int) -> Any:
        while True:
            with contextlib.suppress(Empty):
                if (batch := self._queues[self.worker][peer].get(timeout=_POLL_SECONDS)) is Abandoned:
                    raise Abandoned
                return batch
            interrupts.thread.check()
