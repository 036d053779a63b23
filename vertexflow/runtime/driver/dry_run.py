"""Every worker's routing plan, made in this process one worker at a time. No worker starts."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, get_args

import numpy as np

from vertexflow.edges.csr import CSR
from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.partitioning import assign_owners
from vertexflow.runtime.partition.partition_map import PartitionMap, build_partition_map
from vertexflow.runtime.partition.routing import Plan, Routing, cut_of, plan_routes, sum_by_owner
from vertexflow.runtime.partition.shard import build_shard
from vertexflow.system.shared_file import Array


class Counts(NamedTuple):
    """Of a superstep in which every vertex broadcasts along its out-edges."""

    values: Array  # by sending and then receiving worker
    work: Array  # by worker: the vertices and edges that it walks
    cut_edges: int  # an undirected edge counts both ways
    remote_senders: int  # the pairs of a vertex and another worker that it has an edge to


def checked_routing(routing: Routing) -> Routing:
    if routing not in get_args(Routing):
        raise InputError(f"routing must be one of {', '.join(get_args(Routing))}, not {routing!r}")
    return routing


def edge_workers(graph: Graph, workers: int, owners: Array, routing: Routing = "auto") -> Array:
    """The worker that walks each edge of `graph.edges()`, if `owners` has the worker of each vertex.

    That is the source's owner where the edge is combined there, and otherwise the target's. So a worker gets
    a value for each remote source of the edges that it walks, and sends one for each remote target.
    """
    _, owners = assign_owners(graph, workers, owners)
    sources, targets, _ = graph.edges()
    walkers = owners[targets]
    cut = np.flatnonzero(owners[sources] != walkers)
    cut = cut[np.argsort(walkers[cut].astype(np.uint16), kind="stable")]
    by_receiver = np.split(cut, np.searchsorted(walkers[cut], range(1, workers)))

    def place(worker: int, plan: Plan, partition_map: PartitionMap) -> None:
        senders = sources[by_receiver[worker]]
        is_mirrored = plan.mirrored[partition_map.packed_ids[senders]]
        walkers[by_receiver[worker]] = np.where(is_mirrored, worker, owners[senders])

    plan_all(graph, owners, workers, checked_routing(routing), place)
    return walkers


def plan_all(
    graph: Graph,
    owners: Array,
    workers: int,
    routing: Routing,
    show: Callable[[int, Plan, PartitionMap], None] | None = None,
) -> Counts:
    """`show` sees each worker's plan. They are too large to keep."""
    partition_map = build_partition_map(graph, owners, workers)
    values, work = np.zeros((workers, workers), np.int64), partition_map.sizes.copy()
    cut_edges = remote_senders = 0
    for worker in range(workers):
        shard = build_shard(graph, partition_map, worker)
        rows = CSR(shard.starts, shard.sources, np.empty(0))
        plan = plan_routes(cut_of(rows, partition_map.span(worker)), partition_map, routing)
        if show:
            show(worker, plan, partition_map)
        moved = sum_by_owner(plan.edges * ~plan.mirrored, partition_map)
        work += moved
        work[worker] += len(rows.neighbors) - moved.sum()
        values[:, worker] = plan.values
        cut_edges += int(plan.edges.sum(dtype=np.int64))
        remote_senders += int(np.count_nonzero(plan.edges))
    np.fill_diagonal(values, 0)
    return Counts(values, work, cut_edges, remote_senders)
