"""The cluster whose workers are threads of the caller's process. Compiled code runs without the GIL.

It starts no interpreter and copies no shard to a file, so it suits a single call. The caller's own thread is
worker 0, which therefore makes the callbacks and hears Ctrl-C. The other threads last only for one call, so a
fork between calls loses nothing.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from vertexflow.compile import interrupts
from vertexflow.runtime.cluster.in_process import start_worker
from vertexflow.runtime.job import Report
from vertexflow.runtime.partition.partition_map import build_partition_map
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.transport.beacon import Beacon, Reading
from vertexflow.runtime.transport.queues import Abandoned, Queues
from vertexflow.runtime.worker.worker import Worker
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph

_PATIENCE_SECONDS = 1  # after a failure. A thread that is still busy then ends by itself


class Threads:
    recoveries = 0

    def __init__(self, workers: int, routing: Routing) -> None:
        self._count, self.routing = workers, routing
        self._beacons: list[Beacon] = []
        # Empty during a call, so that one which is cut short leaves nothing to trust.
        self._idle: list[tuple[Queues, Worker | None]] = []

    def load(self, graph: Graph, owners: Array) -> None:
        self.close()
        self._graph, self.partition_map = graph, build_partition_map(graph, owners, self._count)

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        team, self._idle = self._idle or [(own, None) for own in Queues.connected(self._count)], []
        self._beacons = [transport.beacon for transport, _ in team]

        def work(number: int) -> Any:
            transport, worker = team[number]
            worker = worker or start_worker(self._graph, self.partition_map, transport, self.routing)
            team[number] = transport, worker
            return getattr(worker, method)(report, jobs[number])

        replies = on_threads(work, self._count, lambda number: team[number][0].abandon())
        self._idle = team
        return replies

    def tell(self, method: str, job: Any) -> None:
        for _, worker in self._idle:
            getattr(worker, method)(None, job)

    def readings(self) -> dict[int, Reading]:
        return dict(enumerate(beacon.read() for beacon in self._beacons))

    def close(self) -> None:
        vars(self).pop("partition_map", None)
        while self._idle:
            if worker := self._idle.pop()[1]:
                worker.close()


def on_threads(
    work: Callable[[int], Any], count: int, abandon: Callable[[int], None] = lambda number: None
) -> list[Any]:
    """Each worker's reply. The first failure ends the others, and is raised. `abandon` is told who failed."""
    replies: list[Any] = [None] * count
    errors: list[BaseException] = []

    def check() -> None:
        if errors:
            raise Abandoned

    def attempt(number: int) -> None:
        try:
            replies[number] = interrupts.polling(check, functools.partial(work, number))
        except BaseException as error:
            errors.append(error)
            abandon(number)

    threads = [threading.Thread(target=attempt, args=(number,)) for number in range(1, count)]
    try:
        for thread in threads:
            thread.start()
        attempt(0)
        for thread in threads:
            thread.join(_PATIENCE_SECONDS)
            while thread.is_alive() and not errors:
                interrupts.thread.check()
                thread.join(_PATIENCE_SECONDS)
    except BaseException as error:
        errors.insert(0, error)
    if errors:
        raise errors[0]
    return replies
