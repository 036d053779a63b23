"""Every worker's routing plan, made in this process one worker at a time. No worker starts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import NamedTuple

import numpy as np

from vertexflow.edges.csr import CSR
from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.partitioning import assign_owners
from vertexflow.runtime.partition.balancing import Dials, count_dials, is_uneven, set_dials
from vertexflow.runtime.partition.partition_map import PartitionMap, build_partition_map
from vertexflow.runtime.partition.routing import (
    Plan,
    Routing,
    checked_routing,
    count_senders,
    cut_of,
    plan_routes,
    sum_by_owner,
)
from vertexflow.runtime.partition.shard import build_shard
from vertexflow.system.shared_file import Array

MOST_WORKERS = 1024


class Counts(NamedTuple):
    """Of a superstep in which every vertex broadcasts along its out-edges."""

    values: Array  # by sending and then receiving worker
    work: Array  # by worker: the vertices and edges that it walks
    cut_edges: int  # an undirected edge counts both ways
    remote_senders: int  # the pairs of a vertex and another worker that it has an edge to


def edge_workers(graph: Graph, workers: int, owners: Array, routing: Routing = "auto") -> Array:
    """The worker that walks each edge of `graph.edges()`, if `owners` has the worker of each vertex.

    That is the source's owner where the edge is combined there, and otherwise the target's. So a worker gets
    a value for each remote source of the edges that it walks, and sends one for each remote target.
    """
    if not (isinstance(workers, Integral) and 1 <= workers <= MOST_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {MOST_WORKERS:,}, not {workers!r}")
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
    """`show` sees each worker's plan, as they are too large to keep. A later one replaces an earlier."""
    partition_map = build_partition_map(graph, owners, workers)
    loads = np.bincount(owners, graph.in_degree + 1.0, workers).astype(np.int64)

    def cuts() -> Iterator[CSR]:
        for worker in range(workers):
            shard = build_shard(graph, partition_map, worker)
            yield cut_of(CSR(shard.starts, shard.sources, np.empty(0)), partition_map.span(worker))

    def all_dials() -> Iterator[Dials]:
        return (count_dials(cut, count_senders(cut, partition_map), partition_map) for cut in cuts())

    def count(plans: Iterable[Plan]) -> Counts:
        values, work = np.zeros((workers, workers), np.int64), loads.copy()
        cut_edges = remote_senders = 0
        for worker, plan in enumerate(plans):
            if show:
                show(worker, plan, partition_map)
            moved = sum_by_owner(plan.edges * ~plan.mirrored, partition_map)
            work += moved
            work[worker] -= moved.sum()
            values[:, worker] = plan.values
            cut_edges += int(plan.edges.sum(dtype=np.int64))
            remote_senders += int(np.count_nonzero(plan.edges))
        return Counts(values, work, cut_edges, remote_senders)

    counts = count(plan_routes(cut, partition_map, routing) for cut in cuts())
    if routing != "auto" or not is_uneven(counts.work):
        return counts
    values, moved = zip(*((dials.values, dials.moved) for dials in all_dials()), strict=True)
    positions = set_dials(loads, np.stack(values), np.stack(moved))
    return count(dials.plan(own, partition_map) for dials, own in zip(all_dials(), positions, strict=True))
