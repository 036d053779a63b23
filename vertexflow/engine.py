"""The Engine: a graph cut into shards, the workers that hold them, and the runs on them."""

from __future__ import annotations

import contextlib
import functools
import os
import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeVar, Unpack

from vertexflow.answers import Answers
from vertexflow.compile import interrupts
from vertexflow.errors import InputError, NotConverged, RunError
from vertexflow.graph import Graph
from vertexflow.io.summary import counted
from vertexflow.part import Part
from vertexflow.partitioning import Partitioner, assign_owners, over_the_mean, owners_by_load, suits_any_graph
from vertexflow.program import Program, State
from vertexflow.result import Result
from vertexflow.runtime.cluster.cluster import Cluster, count_workers, start_cluster
from vertexflow.runtime.cluster.copies import Copies
from vertexflow.runtime.cluster.stalls import StallWatch
from vertexflow.runtime.driver import placement, query_groups
from vertexflow.runtime.driver.edges import gather_edges
from vertexflow.runtime.driver.memory import Memory
from vertexflow.runtime.driver.options import PerRun
from vertexflow.runtime.driver.prepare import worker_jobs
from vertexflow.runtime.driver.settings import with_ids
from vertexflow.runtime.driver.stats import add_stats, run_stats
from vertexflow.runtime.failure import OtherLayout, ProgramFailed
from vertexflow.runtime.job import Asked, Job
from vertexflow.runtime.loops.binding import Binding
from vertexflow.runtime.partition.routing import Routing, checked_routing
from vertexflow.spread import in_files
from vertexflow.system import machine
from vertexflow.system.turns import Turns
from vertexflow.tables import EdgeTable, Table
from vertexflow.vertex_values import by_id

_GROUP = 1024  # queries sent to the workers at a time
_MOST_COPIES = 16  # threads for them, unless `workers` says how many
_T = TypeVar("_T")


class Engine:
    """Partitions a graph and starts its workers once, for any number of runs. Use it in a `with` block.

    `workers=1` starts no process. By default their number follows the graph's size and the CPUs available.

    Threads may share an Engine, and their runs take turns. Ctrl-C ends the run in hand, and the Engine can
    run again. In a forked child it is a copy, which starts workers of its own.
    """

    _is_for_one_call = False
    _passes: float | None = None  # over the edges, which that call expects to make

    def __init__(
        self,
        graph: Graph,
        workers: int | None = None,
        partitioner: Partitioner | None = None,
        routing: Routing | None = None,
    ) -> None:
        self.graph = graph_of(graph)
        self.workers = count_workers(self.graph, workers, partitioner, self._passes)
        self.routing = checked_routing(routing or "auto")
        self._is_closed = self._is_running = False
        self._job_changes: dict[str, Any] = {}  # made to every Job, by `vf.check`
        self._forget_threads()
        _engines.add(self)
        self._cluster: Cluster | None = None
        self._own_partitioner, self._asked_workers = partitioner, workers
        try:
            began = time.perf_counter()
            Memory(self.graph, self.workers).check_start()
            self._cluster = start_cluster(
                self.graph,
                self.workers,
                self.routing,
                self._passes,
                workers is not None or partitioner is not None,
            )
            self._partition(self.graph, partitioner)
            self._load_shards(self._cluster, began + self._seconds["partition"])
        except BaseException:
            self.close()
            raise

    def load(self, graph: Graph, partitioner: Partitioner | None = None) -> None:
        """Put another graph on the same workers, once the run in hand has ended.

        partitioner: by default the Engine's own. If that was a list or a file of owners, the usual default.
        A graph that is refused leaves the Engine as it was.
        """
        graph = graph_of(graph)
        if partitioner is None and not graph.store and suits_any_graph(self._own_partitioner):
            partitioner = self._own_partitioner
        count_workers(graph, self.workers, partitioner)  # which refuses a store for other workers

        def work(cluster: Cluster) -> None:
            Memory(graph, self.workers).check_start()
            self._partition(graph, partitioner)
            self._load_shards(cluster, time.perf_counter())

        self._in_turn("Loading", work)

    def _partition(self, graph: Graph, partitioner: Partitioner | None) -> None:
        began = time.perf_counter()
        if graph.store:
            name, owners = graph.store.partitioner, graph.store.owners
        else:
            name, owners = assign_owners(graph, self.workers, partitioner)
        self._seconds = {"read": graph.read_seconds, "partition": time.perf_counter() - began}
        self.graph, self.partitioner, self.owners, self._has_shards = graph, name, owners, False

    def _load_shards(self, cluster: Cluster, began: float) -> None:
        graph = self.graph
        cluster.load(graph, self.owners)
        loads, cuts = zip(*cluster.call("measure", [None] * self.workers), strict=True)
        self._memory = Memory(graph, self.workers)
        self._memory.cut_edges = sum(cuts)
        self._memory.check_planning(cuts)
        self._seconds["start"] = time.perf_counter() - began
        self._stats = {
            "vertices": graph.num_vertices,
            "edges": graph.num_edges,
            "workers": self.workers,
            "partitioner": self.partitioner,
            "routing": self.routing,
            "cut_edges": sum(cuts) // (1 if graph.directed else 2),
            "imbalance": over_the_mean(loads),
        }
        if not self._is_for_one_call:  # whose first job will say which matrix it needs
            self._prepare(cluster, [None] * self.workers)
        self._has_shards = True

    def _prepare(self, cluster: Cluster, jobs: Sequence[Job | None]) -> None:
        """Build the first matrix, once for a graph. That counts as starting, and not as part of a run."""
        if "replication" not in self._stats:
            began = time.perf_counter()
            copies = cluster.call("prepare", [job and replace(job, inputs={}, start=None) for job in jobs])
            self._stats["replication"] = 1 + sum(copies) / self.graph.num_vertices
            self._seconds["start"] += time.perf_counter() - began

    def run(
        self,
        program: Program,
        *,
        start: Iterable[Any] | None = None,
        sparse: bool = False,
        **options: Unpack[PerRun],
    ) -> Result:
        """Run a program until every vertex has halted or its master step stops it.

        start: the ids that begin awake instead of all, or a dict with a first message for each. The run
            then costs only what it touches.
        sparse: leave the vertices that never ran out of the result.
        """

        def work(cluster: Cluster) -> tuple[Result, bool]:
            jobs = self._jobs(cluster, program, start, options, sparse)
            began, binding = time.perf_counter(), jobs[0].binding  # compiling is no part of the run's time
            report = self._stalls.excusing(options.get("on_superstep") or options.get("progress"))
            outcomes = cluster.call("run", jobs, report)
            placed = self._placed(cluster, outcomes, binding.fields, sparse)
            stats = self._summary(run_stats(outcomes, list(binding.aggregators)), began)
            omitted = placement.omitted(program, binding.fields, self.graph) if sparse else {}
            final = with_ids(outcomes[0].final, program, self.graph)
            rows, edges = (
                self._rows(binding, outcomes, stats),
                self._edges(binding.edges.outputs, outcomes, stats),
            )
            result = placed(
                stats=stats, order=program.order, final=final, omitted=omitted, rows=rows, edges=edges
            )
            return result, outcomes[0].finished

        result, finished = self._in_turn(type(program).__name__, work, options.get("stall_limit"))
        if not finished:
            steps = counted(result.stats["supersteps"], "superstep")
            raise NotConverged(f"{type(program).__name__} did not converge within {steps}", result)
        return result

    def run_each(
        self,
        program: Program,
        starts: Iterable[Any],
        *,
        message: Any = None,
        top: int = 10,
        among: Any = None,
        exclude_neighbors: bool = False,
        **options: Unpack[PerRun],
    ) -> Answers:
        """Run a program once from each start vertex, and keep the `top` best of the vertices that ran.

        It is `run(program, start={vertex: message}, sparse=True)` for each, but back to back inside the
        workers. `progress` is told how many `queries` are done. If the main field is a vector, one run
        answers a query in each of its items, or *lanes*: the start gets `message` in that lane alone.

        among: the only ids that may be kept.
        exclude_neighbors: keep no vertex that the query's start has an edge to.
        """

        def work(cluster: Cluster) -> Answers:
            seeds = self.graph.index_of(starts, "seed")
            needs_workers = options.get("interpreted") or options.get("stall_limit")
            threads = 0 if needs_workers else self._threads_for(program, len(seeds))
            copies = Copies(cluster, self.graph, threads) if threads else None
            partition_map = (copies or cluster).partition_map
            jobs = worker_jobs(program, options, self.graph, partition_map)
            first = query_groups.first_messages(jobs[0], message, top, len(seeds))
            allowed: list[Any] = [None] * len(jobs)
            if among is not None:
                indices = by_id(self.graph, among, "candidate", expect="ids").indices
                allowed = [local_ids for _, local_ids in placement.locate(indices, partition_map)]
            self._prepare(cluster, [None] * self.workers if copies else jobs)
            groups = query_groups.Groups(jobs[0].binding, top)
            stats = None
            for done in range(0, len(seeds), _GROUP):
                began = time.perf_counter()
                packed_ids = partition_map.packed_ids[seeds[done : done + _GROUP]]
                for job, own in zip(jobs, allowed, strict=True):
                    job.queries = Asked(packed_ids, first, top, own, exclude_neighbors)
                outcomes = copies.run_each(jobs[0]) if copies else cluster.call("run_each", jobs)
                groups.add(outcomes, done)
                stats = add_stats(stats, self._summary(run_stats(outcomes, []), began), overlay=True)
                if progress := options.get("progress"):
                    progress(
                        {
                            "queries": done + len(packed_ids),
                            "superstep": 0,
                            "active": 0,
                            "aggregators": {},
                        }
                    )
            if copies:
                copies.close()
            assert stats
            finals = with_ids(groups.finals(), program, self.graph)
            return Answers(self.graph, seeds, *groups.rows(), jobs[0].binding.main_field, stats, finals)

        return self._in_turn(type(program).__name__, work, options.get("stall_limit"))

    def _threads_for(self, program: Program, queries: int) -> int:
        """How many threads answer queries in lanes, each on the whole graph. With 0 the workers do."""
        lanes = query_groups.lanes_of(program)
        keeps_partition = self.graph.store or self._own_partitioner is not None or self.routing != "auto"
        if lanes < 2 or (keeps_partition and self.workers > 1) or machine.mpi_ranks() > 1:
            return 0
        cpus = min(self._asked_workers or _MOST_COPIES, machine.available_cpus())
        threads = min(-(-queries // lanes), cpus, self._memory.copies_that_fit(program))
        return threads if threads > (self.workers == 1) else 0

    def fits(self, program: Program) -> bool:
        """Whether there is the memory to run a program, by the estimate on which `run` would refuse it."""
        return self._memory.fits(program)

    def close(self) -> None:
        """Stop the workers and free the shards. A run in hand ends first, with a RunError."""
        self._is_closed = True
        with self._turns.lock:
            # Called from a run's own callback, it leaves the rest to the end of that run.
            if self._cluster and not self._is_running:
                self._cluster.close()
                self._cluster = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = ", closed" if self._is_closed else ""
        return f"<Engine: {self.workers} workers, partitioned by {self.partitioner}{state}>"

    def _in_turn(self, name: str, work: Callable[[Cluster], _T], stall_limit: float | None = None) -> _T:
        """Do the work once the threads that asked earlier have finished with the workers."""

        def turn() -> _T:
            if self._is_closed or not self._cluster:
                raise InputError("This Engine is closed")
            if self._is_running:
                raise InputError("This Engine is in the middle of a run: a callback cannot start another")
            try:
                self._is_running = True
                return self._watched(name, work, self._cluster, stall_limit)
            finally:
                self._is_running = False
                if self._is_closed:
                    self.close()

        return self._turns.take(turn)

    def _watched(
        self, name: str, work: Callable[[Cluster], _T], cluster: Cluster, stall_limit: float | None
    ) -> _T:
        self._stalls = stalls = StallWatch(name, cluster, self.graph, stall_limit)

        def check() -> None:
            if self._is_closed:
                raise _Closed
            stalls.check()

        def loaded_work() -> _T:
            if not self._has_shards:  # loading a graph was cut short
                self._load_shards(cluster, time.perf_counter())
            try:
                return work(cluster)
            except OtherLayout:
                pass  # outside this handler, a second refusal is not chained to the first
            return self._as_in_version_1(cluster, work)

        try:
            return stalls.run(lambda: interrupts.polling(check, loaded_work))
        except _Closed:
            raise RunError(f"The Engine was closed while {name} was running") from None
        except ProgramFailed as failure:
            superstep, place, error = failure.args
            where = (
                f"in {place}"
                if isinstance(place, str)
                else f"at vertex {self.graph.ids_at([place]).tolist()[0]!r}"
            )
            raise RunError(f"{name} failed {where}, in superstep {superstep}: {error}") from failure.__cause__
        finally:
            del self._stalls  # which would keep a graph that `load` has replaced

    def _as_in_version_1(self, cluster: Cluster, work: Callable[[Cluster], _T]) -> _T:
        """Do the work under the owners and plans of such a checkpoint. If it fits none, keep our own."""
        from vertexflow.runtime.checkpoint.version1 import routing_then

        def lay_out(owners: Any, routing: Routing) -> None:
            self.owners, self.routing, cluster.routing, self._has_shards = owners, routing, routing, False
            self._load_shards(cluster, time.perf_counter())

        owners, routing = self.owners, self.routing
        try:
            by_load = None if self.graph.store else owners_by_load(self.graph, self.workers, self.partitioner)
            if by_load is not None:
                lay_out(by_load, routing_then(routing))
                with contextlib.suppress(OtherLayout):  # a user's partitioner may have a built-in's name
                    return work(cluster)
            lay_out(owners, routing_then(routing))
            return work(cluster)
        except OtherLayout:
            lay_out(owners, routing)
            raise

    def _forget_threads(self) -> None:
        self._turns, self._is_running = Turns(), False

    def _jobs(
        self,
        cluster: Cluster,
        program: Program,
        start: Any,
        options: Any,
        sparse: bool = False,
        is_phase: bool = False,
        verbs: frozenset[str] = frozenset(),
    ) -> list[Job]:
        """Each worker's job for a run."""
        jobs = worker_jobs(program, options, self.graph, cluster.partition_map, is_phase, verbs)
        if not sparse:
            self._memory.check_run(program)
        tiling = self._memory.tiling_for(program, jobs[0].binding)
        for job in jobs:
            vars(job).update(
                {"one_off": self._is_for_one_call, "tiling": tiling, **self._job_changes}, sparse=sparse
            )
        if start is not None:
            parts = placement.starts(start, jobs[0].binding, self.graph, cluster.partition_map)
            for job, part in zip(jobs, parts, strict=True):
                job.start = part
        self._prepare(cluster, jobs)
        return jobs

    def _placed(
        self, cluster: Cluster, outcomes: list[Any], fields: dict[str, State], sparse: bool = False
    ) -> Callable[..., Result]:
        """Put the workers' fields in id order. That gives a maker of the Result from its other members."""
        if not any(done.is_kept for done in outcomes):
            graph = self.graph
            is_large = self.workers > 1 and graph.num_vertices >= in_files.LEAST_VERTICES
            is_filed = bool(is_large and graph.store and not sparse)
            found, values = placement.gather(outcomes, fields, graph, cluster.partition_map, sparse, is_filed)
            return functools.partial(
                in_files.FiledResult if is_filed else Result, graph, values, indices=found
            )
        from vertexflow.spread.on_ranks import OnRanks
        from vertexflow.spread.result import SpreadResult

        own = [done.is_kept for done in outcomes].index(False)
        parts = OnRanks(
            Part(*placement.part_of(outcomes, own, fields, self.graph, cluster.partition_map)), self.owners
        )
        return functools.partial(SpreadResult.of, parts, self.graph)

    def _rows(self, binding: Binding, outcomes: list[Any], stats: dict[str, Any]) -> Table | None:
        if not binding.output:
            return None
        return Table(
            self.graph, *placement.gather_rows([done.rows for done in outcomes], binding.output.type), stats
        )

    def _edges(self, kinds: dict[str, Any], outcomes: list[Any], stats: dict[str, Any]) -> EdgeTable | None:
        return EdgeTable(self.graph, *gather_edges(outcomes, kinds), stats) if kinds else None

    def _summary(self, counts: dict[str, Any], began: float) -> dict[str, Any]:
        assert self._cluster
        recoveries, self._cluster.recoveries = self._cluster.recoveries, 0
        return (
            self._stats
            | counts
            | {"recoveries": recoveries, "seconds": self._seconds | {"compute": time.perf_counter() - began}}
        )


class _Closed(BaseException):
    """Ends a run. As with Ctrl-C, no handler of a program's errors may take it for one."""


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()


def _after_fork() -> None:
    """A thread that held an Engine's lock does not exist in the child, and would never release it."""
    for engine in _engines:
        engine._forget_threads()


os.register_at_fork(after_in_child=_after_fork)


def graph_of(source: Graph | Engine) -> Graph:
    """The graph itself, or an Engine's."""
    if isinstance(source, Engine):
        return source.graph
    if not isinstance(source, Graph):
        raise InputError(
            f"Expected a vf.Graph or a vf.Engine, not {type(source).__module__}.{type(source).__name__}: "
            "see vf.read_graph, and vf.Graph.from_edges, from_frame, from_networkx and the like"
        )
    return source
