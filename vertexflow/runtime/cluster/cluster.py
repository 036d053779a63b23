"""A cluster is the Engine's hold on its workers: in this process, in processes of its own, or MPI ranks."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from vertexflow.errors import InputError
from vertexflow.runtime.cluster.in_process import InProcess
from vertexflow.runtime.job import Report
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.transport.base import Alone
from vertexflow.system import machine
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph


MAX_WORKERS = 256
_VERTEX_WORK = 4  # in edges
_WORK_FOR_PROCESSES = 10_000_000  # below this, one PageRank ends sooner than workers start and do it
_WORK_PER_WORKER = 2_000_000


class Cluster(Protocol):
    partition_map: PartitionMap
    recoveries: int  # from dead workers, since the Engine last set it to 0

    def load(self, graph: Graph, owners: Array) -> None:
        """Give each worker its shard, in the place of any that it has."""

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        """Call a method of every Worker, each with its own job. The replies last until the next call."""

    def tell(self, method: str, job: Any) -> None:
        """Call a method that only frees something. Workers that have died are not replaced for it."""

    def close(self) -> None: ...


def count_workers(graph: Graph, workers: int | None, partitioner: Any) -> int:
    """As many as are asked for, or as the store or the MPI job has, or as suit the graph and the CPUs."""
    workers = workers if workers is None else checked_workers(workers)
    if graph.store:
        graph.store.check_running(workers, partitioner)
        workers = graph.store.workers
    if (ranks := machine.mpi_ranks()) > 1:
        if workers not in (None, ranks) and (graph.store or workers > 1):
            asked = f"the store has {workers} shards" if graph.store else f"{workers} workers were asked for"
            raise InputError(
                f"Each of the {ranks} MPI ranks is one worker, but {asked}: use mpiexec -n {workers}"
            )
        return workers or checked_workers(ranks)
    if workers:
        return workers
    least = 1 if partitioner is None else 2
    if isinstance(partitioner, np.ndarray | list) and np.asarray(partitioner).dtype.kind in "iu":
        return min(MAX_WORKERS, max(least, int(np.max(partitioner, initial=0)) + 1))
    work = graph.num_edges * (1 if graph.directed else 2) + graph.num_vertices * _VERTEX_WORK
    if work < _WORK_FOR_PROCESSES:
        return least
    return max(least, min(machine.available_cpus(), work // _WORK_PER_WORKER, MAX_WORKERS))


def checked_workers(workers: int) -> int:
    if not (isinstance(workers, Integral) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {MAX_WORKERS}, not {workers!r}")
    return int(workers)


def start_cluster(workers: int, routing: Routing) -> Cluster:
    if workers == 1:
        return InProcess(routing, Alone())
    if machine.mpi_ranks() > 1:
        from vertexflow.runtime.cluster.ranks import RankCluster

        return RankCluster(routing)
    from vertexflow.runtime.cluster.supervisor import Supervisor

    return Supervisor(workers, routing)
