"""The Engine: a graph cut into shards, the workers that hold them, and the runs on them."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self, Unpack, get_args

from vertexflow.answers import Answers
from vertexflow.errors import InputError, NotConverged, RunError
from vertexflow.graph import Graph
from vertexflow.options import PerRun, RunOptions
from vertexflow.partitioning import Partitioner, assign_owners, over_the_mean
from vertexflow.program import Program
from vertexflow.result import Result
from vertexflow.runtime.cluster.cluster import Cluster, count_workers, start_cluster
from vertexflow.runtime.driver import placement, query_groups
from vertexflow.runtime.driver.memory import Memory
from vertexflow.runtime.driver.prepare import worker_jobs
from vertexflow.runtime.driver.stats import add_stats, run_stats
from vertexflow.runtime.job import Asked
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.superstep.failure import ProgramFailed

_GROUP = 1024  # queries sent to the workers at a time


class Engine:
    """Partitions a graph and starts its workers once, for any number of runs. Use it in a `with` block.

    `workers=1` starts no process. By default their number follows the graph's size and the CPUs available.
    """

    def __init__(
        self,
        graph: Graph,
        workers: int | None = None,
        partitioner: Partitioner | None = None,
        routing: Routing | None = None,
    ) -> None:
        self.graph = graph_of(graph)
        self.workers = count_workers(self.graph, workers, partitioner)
        self.routing: Routing = routing or "auto"
        if self.routing not in get_args(Routing):
            raise InputError(f"routing must be one of {', '.join(get_args(Routing))}, not {routing!r}")
        self._lock = threading.Lock()
        self._one_off = False
        self._cluster: Cluster | None = None
        try:
            self._start(partitioner)
        except BaseException:
            self.close()
            raise

    def _start(self, partitioner: Partitioner | None) -> None:
        graph, began = self.graph, time.perf_counter()
        self._memory = Memory(graph, self.workers)
        self._memory.check_start()
        self._cluster = cluster = start_cluster(graph, self.workers, self.routing)
        launched = time.perf_counter()
        if graph.store:
            self.partitioner, self.owners = graph.store.partitioner, graph.store.owners
        else:
            self.partitioner, self.owners = assign_owners(graph, self.workers, partitioner)
        partition = time.perf_counter() - launched
        cluster.load(self.owners)
        loads, cuts = zip(*cluster.call("prepare", [None] * self.workers), strict=True)
        self._memory.cut_edges = sum(cuts)
        self._seconds = {
            "read": graph.read_seconds,
            "partition": partition,
            "start": time.perf_counter() - began - partition,
        }
        self._stats = {
            "vertices": graph.num_vertices,
            "edges": graph.num_edges,
            "workers": self.workers,
            "partitioner": self.partitioner,
            "routing": self.routing,
            "cut_edges": sum(cuts) // (1 if graph.directed else 2),
            "imbalance": over_the_mean(loads),
        }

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
        with self._running(program) as cluster:
            directory = cluster.directory
            jobs = worker_jobs(program, options, self.graph, directory)
            if not sparse:
                self._memory.check_run(program)
            began, binding = time.perf_counter(), jobs[0].binding  # compiling is no part of the run's time
            for job in jobs:
                job.sparse, job.one_off = sparse, self._one_off
            if start is not None:
                for job, part in zip(
                    jobs, placement.starts(start, binding, self.graph, directory), strict=True
                ):
                    job.start = part
            outcomes = cluster.call("run", jobs, options.get("on_superstep") or options.get("progress"))
            found, fields = placement.gather(outcomes, binding.fields, self.graph, directory, sparse)
            stats = self._summary(run_stats(outcomes, list(binding.aggregators)), began)
        omitted = placement.omitted(program, binding.fields, self.graph) if sparse else {}
        result = Result(
            self.graph, fields, stats, found, program.order, final=outcomes[0].final, omitted=omitted
        )
        if not outcomes[0].finished:
            steps = f"{stats['supersteps']:,} supersteps"
            raise NotConverged(f"{type(program).__name__} did not converge within {steps}", result)
        return result

    def run_each(
        self,
        program: Program,
        starts: Iterable[Any],
        *,
        message: Any = None,
        top: int = 10,
        **options: Unpack[PerRun],
    ) -> Answers:
        """Run a program once from each start vertex, and keep the `top` best of the vertices that ran.

        It is `run(program, start={vertex: message}, sparse=True)` for each, but back to back inside the
        workers. `progress` is told how many `queries` are done.
        """
        seeds = self.graph.index_of(starts, "seed")
        with self._running(program) as cluster:
            jobs = worker_jobs(program, options, self.graph, cluster.directory)
            first = query_groups.first_message(jobs[0], message, top, len(seeds))
            groups = query_groups.Groups(jobs[0].binding, top)
            stats = None
            for done in range(0, len(seeds), _GROUP):
                began = time.perf_counter()
                asked = Asked(cluster.directory.positions[seeds[done : done + _GROUP]], first, top)
                outcomes = cluster.call("run_each", [replace(job, queries=asked) for job in jobs])
                groups.add(outcomes, done)
                stats = add_stats(stats, self._summary(run_stats(outcomes, []), began), overlay=True)
                if progress := options.get("progress"):
                    progress(
                        {
                            "queries": done + len(asked.positions),
                            "superstep": 0,
                            "active": 0,
                            "aggregators": {},
                        }
                    )
        assert stats
        return Answers(self.graph, seeds, *groups.rows(), jobs[0].binding.main_field, stats, groups.finals())

    def fits(self, program: Program) -> bool:
        """Whether there is the memory to run a program, by the estimate on which `run` would refuse it."""
        return self._memory.fits(program)

    def close(self) -> None:
        """Stop the workers and free the shards."""
        if self._cluster:
            self._cluster.close()
        self._cluster = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "" if self._cluster else ", closed"
        return f"<Engine: {self.workers} workers, partitioned by {self.partitioner}{state}>"

    @contextlib.contextmanager
    def _running(self, program: Program) -> Iterator[Cluster]:
        if not self._lock.acquire(blocking=False):
            raise InputError("This Engine is in the middle of a run: it does one at a time")
        try:
            if self._cluster is None:
                raise InputError("This Engine is closed")
            yield self._cluster
        except ProgramFailed as failure:
            superstep, place, error = failure.args
            where = (
                f"in {place}"
                if isinstance(place, str)
                else f"at vertex {self.graph.ids_at([place]).tolist()[0]!r}"
            )
            raise RunError(
                f"{type(program).__name__} failed {where}, in superstep {superstep}: {error}"
            ) from failure.__cause__
        finally:
            self._lock.release()

    def _summary(self, counts: dict[str, Any], began: float) -> dict[str, Any]:
        assert self._cluster
        recoveries, self._cluster.recoveries = self._cluster.recoveries, 0
        return (
            self._stats
            | counts
            | {"recoveries": recoveries, "seconds": self._seconds | {"compute": time.perf_counter() - began}}
        )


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


@contextlib.contextmanager
def engine_for(source: Graph | Engine, options: RunOptions) -> Iterator[tuple[Engine, Any]]:
    """The given Engine, or one that lasts for the block, with the options that are left for its runs."""
    rest: Any = dict(options)
    own = {
        name: value
        for name in ("workers", "partitioner", "routing")
        if (value := rest.pop(name, None)) is not None
    }
    if isinstance(source, Engine):
        for name in own:
            raise InputError(f"The Engine already fixes {name}: pass it to vf.Engine instead")
        yield source, rest
        return
    if rest.get("interpreted") and "partitioner" not in own and not graph_of(source).store:
        own.setdefault("workers", 1)  # breakpoints need the caller's own process
    with Engine(source, **own) as engine:
        engine._one_off = True
        yield engine, rest


def run(
    source: Graph | Engine,
    program: Program,
    *,
    start: Iterable[Any] | None = None,
    sparse: bool = False,
    **options: Unpack[RunOptions],
) -> Result:
    """`Engine.run` on an Engine, or on one that is started for this call."""
    with engine_for(source, options) as (engine, rest):
        return engine.run(program, start=start, sparse=sparse, **rest)
