"""A cluster is the Engine's hold on its workers: in this process, in processes of its own, or in MPI ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from vertexflow import machine
from vertexflow.runtime.routing import Routing
from vertexflow.runtime.shard import Array, Directory, Shard, build_directory, build_shard
from vertexflow.runtime.topology import Topology
from vertexflow.runtime.transport import Alone, Transport
from vertexflow.runtime.worker import Worker

if TYPE_CHECKING:
    from vertexflow.graph import Graph


Report = Callable[[Any], None]


class Cluster(Protocol):
    directory: Directory
    recoveries: int  # from dead workers, since the Engine last set it to 0

    def load(self, owners: Array) -> None:
        """Give each worker its shard."""

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        """Call a Worker method on every worker, each with its own job. The replies last until the next call."""

    def free_memory(self) -> int:
        """The bytes that the workers can still take, all together."""

    def close(self) -> None: ...


def start_cluster(graph: Graph, workers: int, routing: Routing) -> Cluster:
    if workers == 1:
        return InProcess(graph, routing, Alone())
    from vertexflow.runtime.supervisor import Supervisor

    return Supervisor(graph, workers, routing)


class InProcess:
    """One worker, in the caller's own process."""

    recoveries = 0

    def __init__(self, graph: Graph, routing: Routing, transport: Transport) -> None:
        self._graph, self._routing, self._transport = graph, routing, transport

    def load(self, owners: Array) -> None:
        graph, transport = self._graph, self._transport
        if graph.store:
            self.directory = Directory(**graph.store.open_directory().map_and_close())
            shard = Shard(**graph.store.open_shard(transport.worker).map_and_close())
        else:
            self.directory = build_directory(graph.in_degree, owners, transport.workers)
            shard = build_shard(graph, self.directory, transport.worker)
        self._worker = Worker(Topology(shard, self.directory, graph.directed, transport), self._routing)

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        return [getattr(self._worker, method)(report, jobs[self._transport.worker])]

    def free_memory(self) -> int:
        return machine.available_memory()

    def close(self) -> None:
        vars(self).clear()
