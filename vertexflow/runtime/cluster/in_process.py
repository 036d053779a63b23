"""The cluster of a single worker, in the caller's own process."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from vertexflow.runtime.job import Report
from vertexflow.runtime.partition.partition_map import PartitionMap, build_partition_map
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.shard import Shard, build_shard
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.transport.base import Transport
from vertexflow.runtime.worker.worker import Worker
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph


class InProcess:
    recoveries = 0

    def __init__(self, routing: Routing, transport: Transport) -> None:
        self._routing, self._transport = routing, transport

    def load(self, graph: Graph, owners: Array) -> None:
        transport = self._transport
        self.close()
        if graph.store:
            self.partition_map = PartitionMap.from_arrays(graph.store.open_partition_map().map_and_close())
        else:
            self.partition_map = build_partition_map(graph, owners, transport.workers)
        fetch = functools.partial(_own_shard, graph, self.partition_map, transport.worker)
        self._worker = Worker(Topology(fetch, self.partition_map, graph.directed, transport), self._routing)

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        return [getattr(self._worker, method)(report, jobs[self._transport.worker])]

    def tell(self, method: str, job: Any) -> None:
        getattr(self._worker, method)(None, job)

    def close(self) -> None:
        vars(self).pop("partition_map", None)
        if worker := vars(self).pop("_worker", None):
            worker.close()


def _own_shard(graph: Graph, partition_map: PartitionMap, worker: int) -> Shard:
    if graph.store:
        return Shard.from_arrays(graph.store.open_shard(worker).map_and_close())
    return build_shard(graph, partition_map, worker)
