"""A cluster is the Engine's hold on its workers: threads, processes of its own, or MPI ranks."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from vertexflow.errors import InputError
from vertexflow.io.summary import counted
from vertexflow.runtime.cluster.in_process import InProcess
from vertexflow.runtime.job import Report
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.transport.base import Alone
from vertexflow.runtime.transport.beacon import Reading
from vertexflow.system import machine
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph


MAX_WORKERS = 256
_VERTEX_WORK = 4  # in edges
_WORK_FOR_PROCESSES = 10_000_000  # below this, one PageRank ends sooner than workers start and do it
_WORK_PER_WORKER = 2_000_000  # a smaller share of a superstep does not repay exchanging its messages
_MOST_THREADS = 8  # each runs some Python in every superstep, and they take turns at that
_ROUTING_PASSES = 4  # what planning routes costs, in passes over the edges
_RENUMBERING_PASSES = 4  # fewer do not repay sorting the vertices and copying the edges
_WORK_TO_IGNORE_STARTING = 500_000_000  # seconds of it, against a fifth of one to start the processes


class Cluster(Protocol):
    partition_map: PartitionMap
    routing: Routing  # a change takes effect at the next `load`
    recoveries: int  # from dead workers, since the Engine last set it to 0

    def load(self, graph: Graph, owners: Array) -> None:
        """Give each worker its shard, in the place of any that it has."""

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        """Call a method of every Worker, each with its own job. The replies last until the next call."""

    def tell(self, method: str, job: Any) -> None:
        """Call a method that only frees something. Workers that have died are not replaced for it."""

    def readings(self) -> dict[int, Reading]:
        """The beacons that this process can see, by worker."""

    def close(self) -> None: ...


def count_workers(graph: Graph, workers: int | None, partitioner: Any, passes: float | None = None) -> int:
    """As many as are asked for, or as the store or the MPI job has, or as suit the graph and the CPUs.

    `passes` is about how often a single call goes over the edges. None stands for any number of runs.
    """
    workers = workers if workers is None else checked_workers(workers)
    if graph.store:
        graph.store.check_running(workers, partitioner)
        workers = graph.store.workers
    if (ranks := machine.mpi_ranks()) > 1:
        if workers not in (None, ranks) and (graph.store or workers > 1):
            shards = f"the store has {counted(workers, 'shard')}"
            asked = shards if graph.store else f"{workers} workers were asked for"
            raise InputError(
                f"Each of the {ranks} MPI ranks is one worker, but {asked}: use mpiexec -n {workers}"
            )
        return workers or checked_workers(ranks)
    if workers:
        return workers
    least = 1 if partitioner is None else 2
    if isinstance(partitioner, np.ndarray | list) and np.asarray(partitioner).dtype.kind in "iu":
        return min(MAX_WORKERS, max(least, int(np.max(partitioner, initial=0)) + 1))
    return max(least, _default_workers(_work_of(graph), passes))


def _default_workers(work: int, passes: float | None) -> int:
    if passes is None or work >= _WORK_TO_IGNORE_STARTING:
        most = min(work // _WORK_PER_WORKER, MAX_WORKERS) if work >= _WORK_FOR_PROCESSES else 1
    else:
        most = min(work // _WORK_PER_WORKER, _MOST_THREADS)
    count = min(most, machine.available_cpus()) if most > 1 else 1
    # A lone worker plans no routes. Several share that work, as they do the passes.
    return count if passes is None or (passes + _ROUTING_PASSES) / count < passes else 1


def _work_of(graph: Graph) -> int:
    return graph.num_edges * (1 if graph.directed else 2) + graph.num_vertices * _VERTEX_WORK


def checked_workers(workers: int) -> int:
    if not (isinstance(workers, Integral) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {MAX_WORKERS}, not {workers!r}")
    return int(workers)


def start_cluster(
    graph: Graph, workers: int, routing: Routing, passes: float | None, is_named: bool
) -> Cluster:
    """`is_named` says that the user chose the workers or their vertices, which gives processes."""
    if workers == 1:
        return InProcess(routing, Alone(), renumbers=passes is None or passes >= _RENUMBERING_PASSES)
    if machine.mpi_ranks() > 1:
        from vertexflow.runtime.cluster.ranks import RankCluster

        return RankCluster(routing)
    if passes is not None and not (is_named or graph.store) and _work_of(graph) < _WORK_TO_IGNORE_STARTING:
        from vertexflow.runtime.cluster.threads import Threads

        # Planning a second time, to even out the work, costs more than one call gains by it.
        return Threads(workers, "greedy" if routing == "auto" else routing)
    from vertexflow.runtime.cluster.supervisor import Supervisor

    return Supervisor(workers, routing)
