"""The traffic of a superstep in which every vertex broadcasts a float64, from the routing plans alone."""

import collections

import numpy as np

from vertexflow.edges.csr import CSR, or_empty
from vertexflow.graph import Graph
from vertexflow.runtime.partition.partition_map import build_partition_map
from vertexflow.runtime.partition.routing import Routing, plan_routes
from vertexflow.runtime.partition.shard import build_shard
from vertexflow.runtime.transport import wire
from vertexflow.system.shared_file import Array

_AGGREGATORS = [0.0, 0.0]  # the header is sized as PageRank's is


def estimate_superstep(graph: Graph, owners: Array, workers: int, routing: Routing) -> dict[str, int]:
    """The cut edges, messages, values and bytes. It plans one worker at a time, in this process."""
    partition_map = build_partition_map(graph, owners, workers)
    batches: collections.Counter[int] = collections.Counter()  # by their number of values
    messages = 0
    for worker in range(workers):
        shard = build_shard(graph, partition_map, worker)
        plan = plan_routes(
            CSR(shard.starts, shard.sources, or_empty(shard.weights)), partition_map, worker, routing
        )
        messages += len(shard.sources) - int(plan.edges[partition_map.span(worker)].sum())
        batches.update(np.delete(plan.values, worker).tolist())
    active = graph.num_vertices // workers
    return {
        "cut_edges": messages if graph.directed else messages // 2,
        "messages": messages,
        "values": sum(values * count for values, count in batches.items()),
        "bytes": sum(_batch_bytes(values, active) * count for values, count in batches.items()),
    }


def _batch_bytes(values: int, active: int) -> int:
    arrays: list[Array] = [np.zeros(0, np.uint32), np.zeros(values)] if values else []
    return len(wire.encode([True, active, *_AGGREGATORS], arrays))
