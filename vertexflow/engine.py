"""The Engine: a graph cut into shards, the workers that hold them, and the runs on them."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self, TypedDict, Unpack, get_args

import numpy as np

from vertexflow import machine
from vertexflow.errors import InputError, NotConverged, RunError
from vertexflow.graph import Graph
from vertexflow.partitioning import Partitioner, assign_owners
from vertexflow.program import Program
from vertexflow.result import Result
from vertexflow.runtime import placement
from vertexflow.runtime.cluster import Cluster, start_cluster
from vertexflow.runtime.failure import ProgramFailed
from vertexflow.runtime.job import Job, Outcome
from vertexflow.runtime.prepare import prepare_job
from vertexflow.runtime.routing import Routing
from vertexflow.runtime.stats import run_stats

MAX_WORKERS = 256
_EDGES_PER_WORKER = 2_000_000  # below this, starting a process costs more than it saves

Callback = Callable[[dict[str, Any]], None]


class _PerRun(TypedDict, total=False):
    interpreted: bool
    max_supersteps: int | None
    on_superstep: Callback | None
    snapshots: bool
    progress: Callback | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: int | None


class RunOptions(_PerRun, total=False):
    """What every algorithm accepts. The first three describe an Engine, and the rest are `Engine.run`'s."""

    workers: int | None
    partitioner: Partitioner | None
    routing: Routing | None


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
        self.workers = _count_workers(self.graph, workers, partitioner)
        self.routing: Routing = routing or "auto"
        if self.routing not in get_args(Routing):
            raise InputError(f"routing must be one of {', '.join(get_args(Routing))}, not {routing!r}")
        self._lock = threading.Lock()
        self._cluster: Cluster | None = None
        try:
            self._start(partitioner)
        except BaseException:
            self.close()
            raise

    def _start(self, partitioner: Partitioner | None) -> None:
        graph, began = self.graph, time.perf_counter()
        self._cluster = cluster = start_cluster(graph, self.workers, self.routing)
        launched = time.perf_counter()
        self.partitioner, self.owners = assign_owners(graph, self.workers, partitioner)
        partition = time.perf_counter() - launched
        cluster.load(self.owners)
        loads, cuts = zip(*cluster.call("prepare", [None] * self.workers), strict=True)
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
            "imbalance": max(loads) * self.workers / sum(loads) if any(loads) else 1.0,
        }

    def run(
        self,
        program: Program,
        *,
        start: Iterable[Any] | None = None,
        sparse: bool = False,
        **options: Unpack[_PerRun],
    ) -> Result:
        """Run a program until every vertex has halted or its master step stops it.

        start: the ids that begin awake instead of all, or a dict with a first message for each. The run
            then costs only what it touches.
        sparse: leave the vertices that never ran out of the result.
        interpreted: run as plain Python, for `print` and breakpoints.
        max_supersteps: raise NotConverged, with the partial result, after this many.
        on_superstep: called after each superstep with its counts and aggregators.
        snapshots: give `on_superstep` the main field of every vertex too, as "state".
        progress: like `on_superstep`, but at most ten times a second, without traffic, and at no cost.
        checkpoint: a folder in which to save the run, and from which the same call resumes it.
        checkpoint_every: supersteps between checkpoints. By default they take under 5% of the time.
        """
        with self._running(program) as cluster:
            began = time.perf_counter()
            jobs = self._jobs(cluster, program, options)
            if start is not None:
                for job, part in zip(
                    jobs, placement.starts(start, jobs[0].binding, self.graph, cluster.directory), strict=True
                ):
                    job.start = part
            outcomes: list[Outcome] = cluster.call(
                "run", jobs, options.get("on_superstep") or options.get("progress")
            )
            binding = jobs[0].binding
            found, fields = placement.gather(outcomes, binding.fields, self.graph, cluster.directory, sparse)
            stats = self._summary(run_stats(outcomes, list(binding.aggregators)), began)
            final = {
                name: np.copy(value) if np.ndim(value) else value for name, value in outcomes[0].final.items()
            }
        result = Result(self.graph, fields, stats, found, program.order, final=final)
        if not outcomes[0].finished:
            raise NotConverged(
                f"{type(program).__name__} did not converge within {stats['supersteps']:,} supersteps", result
            )
        return result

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
        return f"<Engine: {self.workers} workers, partitioned by {self.partitioner}{'' if self._cluster else ', closed'}>"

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

    def _jobs(self, cluster: Cluster, program: Program, options: _PerRun) -> Sequence[Job]:
        for name in options.keys() - _PerRun.__annotations__:
            raise TypeError(f"unknown option {name!r}")
        job = prepare_job(program, self.graph, options.get("interpreted", False))
        job.max_supersteps = cap = options.get("max_supersteps")
        if cap is not None and not (isinstance(cap, Integral) and cap >= 1):
            raise InputError(f"max_supersteps must be a whole number, at least 1, not {cap!r}")
        if options.get("checkpoint") is not None or options.get("checkpoint_every") is not None:
            from vertexflow.runtime.checkpoint import add_checkpoints

            add_checkpoints(job, options.get("checkpoint"), options.get("checkpoint_every"))
        if options.get("on_superstep"):
            job.watch = "snapshots" if options.get("snapshots") else "steps"
        elif options.get("progress"):
            job.watch = "progress"
        inputs = {
            name: placement.scatter(name, field, vars(program)[name], self.graph, cluster.directory)
            for name, field in job.binding.fields.items()
            if vars(program).get(name) is not None
        }
        return [
            replace(job, inputs={name: parts[worker] for name, parts in inputs.items()})
            for worker in range(self.workers)
        ]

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
            f"Expected a vf.Graph or a vf.Engine, not {type(source).__name__}: see vf.read_graph and vf.Graph.from_edges"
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
    if rest.get("interpreted") and "partitioner" not in own:
        own.setdefault("workers", 1)  # breakpoints need the caller's own process
    with Engine(source, **own) as engine:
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


def _count_workers(graph: Graph, workers: int | None, partitioner: Partitioner | None) -> int:
    if workers is None:
        least = 1 if partitioner is None else 2
        if isinstance(partitioner, np.ndarray | list) and np.asarray(partitioner).dtype.kind in "iu":
            return min(MAX_WORKERS, max(least, int(np.max(partitioner, initial=0)) + 1))
        return max(least, min(machine.available_cpus(), graph.num_edges // _EDGES_PER_WORKER, MAX_WORKERS))
    if not (isinstance(workers, Integral) and 1 <= workers <= MAX_WORKERS):
        raise InputError(f"workers must be a whole number from 1 to {MAX_WORKERS}, not {workers!r}")
    return int(workers)
