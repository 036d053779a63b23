"""The cluster of a single worker, in the caller's own process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vertexflow.runtime.job import Report
from vertexflow.runtime.partition.partition_map import PartitionMap, build_partition_map, in_index_order
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.shard import Shard, build_shard, whole_graph
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.transport.base import Transport
from vertexflow.runtime.transport.beacon import Reading
from vertexflow.runtime.worker.worker import Worker
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph


class InProcess:
    recoveries = 0

    def __init__(self, routing: Routing, transport: Transport, renumbers: bool = True) -> None:
        """Unless it `renumbers` the vertices, a lone worker runs on the Graph's own arrays."""
        self.routing, self._transport, self._renumbers = routing, transport, renumbers

    def load(self, graph: Graph, owners: Array) -> None:
        transport = self._transport
        self.close()
        if graph.store:
            self.partition_map = PartitionMap.from_arrays(graph.store.open_partition_map().map_and_close())
        elif self._renumbers:
            self.partition_map = build_partition_map(graph, owners, transport.workers)
        else:
            self.partition_map = in_index_order(graph.num_vertices)
        self.worker = start_worker(graph, self.partition_map, transport, self.routing, self._renumbers)

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        return [getattr(self.worker, method)(report, jobs[self._transport.worker])]

    def tell(self, method: str, job: Any) -> None:
        getattr(self.worker, method)(None, job)

    def readings(self) -> dict[int, Reading]:
        return {self._transport.worker: self._transport.beacon.read()}

    def close(self) -> None:
        vars(self).pop("partition_map", None)
        if worker := vars(self).pop("worker", None):
            worker.close()


def start_worker(
    graph: Graph, partition_map: PartitionMap, transport: Transport, routing: Routing, renumbers: bool = True
) -> Worker:
    """A worker in the process that holds the Graph, so it makes its own shard."""

    def fetch_shard() -> Shard:
        if graph.store:
            return Shard.from_arrays(graph.store.open_shard(transport.worker).map_and_close())
        return build_shard(graph, partition_map, transport.worker) if renumbers else whole_graph(graph)

    return Worker(Topology(fetch_shard, partition_map, graph.directed, transport), routing)
