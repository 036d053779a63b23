"""The same program under several partitioners, side by side."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import os
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow import plugins
from vertexflow.calls import run
from vertexflow.engine import graph_of
from vertexflow.errors import InputError, NotApplicable, RunError
from vertexflow.graph import Graph
from vertexflow.io.summary import counted
from vertexflow.partitioning import Partitioner, assign_owners
from vertexflow.program import Program
from vertexflow.report import mapreduce
from vertexflow.report.agreement import agree
from vertexflow.report.estimate import MESSAGE_BYTES, estimate_superstep
from vertexflow.report.projection import Projection
from vertexflow.report.recording import Recording, function_of, record
from vertexflow.report.traffic import COSTS, QUALITY, TRAFFIC, label, row_of, traffic_table
from vertexflow.report.vertex_cuts import VERTEX_CUTS, estimate_vertex_cut
from vertexflow.result import Result
from vertexflow.runtime.cluster.cluster import MAX_WORKERS
from vertexflow.runtime.driver import dry_run
from vertexflow.runtime.partition.routing import Routing, checked_routing
from vertexflow.system.forks import require_polars

if TYPE_CHECKING:
    import polars as pl

STEPS = 10
_MOST_EDGES_FOR_COVER, _MOST_WORKERS_FOR_COVER = 200_000, 64  # beyond either, it runs only if it is named


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. It prints as tables."""

    graph: Graph
    runs: list[Recording]
    notes: tuple[str, ...]
    rows: list[dict[str, Any]]  # for each run, and then for each baseline; traffic is a total
    legend: tuple[str, ...]  # what a reader of the rows must know

    @property
    def stats(self) -> list[dict[str, Any]]:
        """The statistics of each run."""
        return [one.stats for one in self.runs]

    def to_polars(self) -> pl.DataFrame:
        import polars as pl

        require_polars("Making a polars table")
        return pl.DataFrame(self.rows, infer_schema_length=None)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page of charts that works offline."""
        from vertexflow.report.page import render
        from vertexflow.system.files import open_output

        with open_output(path) as file:
            file.write(render("Comparison", self.graph, self.runs, self.rows, self.legend).encode())

    def __repr__(self) -> str:
        from vertexflow.io.display import printable
        from vertexflow.report.terminal import format_table

        tables = [format_table(*traffic_table(self.rows, part)) for part in (TRAFFIC, QUALITY + COSTS)]
        return "\n\n".join([*tables, "\n".join(map(printable, self.legend))])


def compare(
    graph: Graph,
    workers: int | Sequence[int],
    partitioners: Sequence[Partitioner] | Mapping[str, Partitioner] | str | None = None,
    program: Program | Callable[..., Result] | None = None,
    *,
    routing: Routing | Sequence[Routing] = "auto",
    estimate: bool = False,
    message_bytes: int | None = None,
    repeat: int = 1,
    latency: float | None = None,
    bandwidth: float | None = None,
    edge_rate: float | None = None,
    **options: Any,
) -> Comparison:
    """Run a program under each partitioner, worker count and routing, and check that the answers agree.

    partitioners: a list, or a dict by the names to show. By default all that apply. The vertex cuts `grid`,
        `dbh` and `hdrf` give estimated rows.
    program: a Program or a function of an Engine. By default ten synchronous PageRank steps.
    estimate: run nothing, and count one such step from the routing alone.
    message_bytes: the size of a value in an estimate, if it is not 8.
    repeat: partition and run this many times, and give the median times with their range.
    latency, bandwidth, edge_rate: project a full superstep's time, from a network's seconds and bytes a
        second, and the edges that a worker walks in a second.
    """
    graph = copy.copy(graph_of(graph))
    graph.store = None  # a store's own partition is not the one to try
    counts = list(workers) if isinstance(workers, Sequence | np.ndarray) else [workers]
    routings = list(map(checked_routing, [routing] if isinstance(routing, str) else routing))
    projection = Projection.of(latency, bandwidth, edge_rate)
    _check(counts, program, estimate, message_bytes, repeat)
    if isinstance(partitioners, np.ndarray):  # the owners of one partition, or of one in each row
        partitioners = list(np.atleast_2d(partitioners))
    named, cuts = _choose(partitioners, program)
    if program is not None and (projection or cuts):
        raise InputError(
            f"{'a projection' if projection else 'a vertex cut'} describes a superstep in which every vertex "
            "broadcasts: leave the program out, and estimate with the size of its message"
        )
    size, algorithm = int(message_bytes or MESSAGE_BYTES), None if estimate else _algorithm(program)

    runs: list[Recording] = []
    notes = []
    is_large = graph.num_edges > _MOST_EDGES_FOR_COVER or max(counts) > _MOST_WORKERS_FOR_COVER
    if not partitioners and is_large and (None, "cover") in named:
        named.remove((None, "cover"))
        notes.append("Left out cover, which can take minutes at this size: name it to include it")
    for count, (name, partitioner) in itertools.product(map(int, counts), named):
        try:
            own_name, owners, times = _partition(graph, count, partitioner, repeat)
        except NotApplicable as reason:
            if partitioners:
                raise
            notes.append(f"Left out {partitioner}: {reason}")
            continue
        for way in routings:
            if algorithm:
                one = _run(
                    graph, algorithm, repeat, workers=count, partitioner=owners, routing=way, **options
                )
            else:
                one = Recording(estimate_superstep(graph, owners, count, way, size), owners=owners)
            one.stats["partitioner"] = own_name if name is None else name
            _add_times(one.stats, "partition", times)
            runs.append(one)
            if algorithm and not agree(runs[0].answer, one.answer, exact_steps=program is None):
                raise RunError(f"the answers differ between {label(runs[0].stats)} and {label(one.stats)}")
    if len(runs) > 1 and algorithm:
        notes.append("The answers agree.")

    # A baseline gets as many rounds as the shortest run took steps. Superstep 0 only sets the first ranks.
    rounds = max(1, min((one.stats["supersteps"] - 1 for one in runs), default=1 if estimate else STEPS))
    rows = [row_of(one.stats, projection) for one in runs]
    is_pagerank = _is_pagerank(algorithm) if algorithm else size == MESSAGE_BYTES
    for count in dict.fromkeys(map(int, counts)):
        for name, cut in cuts:
            row = row_of(estimate_vertex_cut(graph, cut, count, size), projection)
            rows.append(_for_rounds(row | {"partitioner": name}, rounds))
        for name, combiner in [("mapreduce", False), ("mapreduce+combiner", True)] * is_pagerank:
            row = {"partitioner": name, "workers": count, **mapreduce.shuffle(graph, count, combiner)}
            rows.append(_for_rounds(row, rounds))
    blank = dict.fromkeys(key for row in rows for key in row)
    rows = [blank | row for row in rows]
    legend = _legend(runs, rows, size if estimate else None, repeat, projection)
    return Comparison(graph, runs, tuple(dict.fromkeys(notes)), rows, legend)


def _check(
    counts: Sequence[int], program: object, estimate: bool, message_bytes: int | None, repeat: int
) -> None:
    most = dry_run.MOST_WORKERS if estimate else MAX_WORKERS
    if not (counts and all(isinstance(count, Integral) and 1 <= count <= most for count in counts)):
        raise InputError(
            f"workers must be from 1 to {MAX_WORKERS}, or to {dry_run.MOST_WORKERS:,} in an estimate"
        )
    if estimate and program is not None:
        raise InputError(
            "an estimate runs no program: it counts one superstep in which every vertex broadcasts"
        )
    if message_bytes is not None and not estimate:
        raise InputError("a message size is for an estimate: a run sends its program's own messages")
    if message_bytes is not None and not (
        isinstance(message_bytes, Integral) and 1 <= message_bytes <= 2**24
    ):
        raise InputError(f"a message size is a whole number from 1 to {2**24:,}, not {message_bytes!r}")
    if not (isinstance(repeat, Integral) and repeat >= 1):
        raise InputError(f"repeat must be a whole number, at least 1, not {repeat!r}")


def _choose(partitioners: Any, program: object) -> tuple[list[tuple[str | None, Any]], list[tuple[str, str]]]:
    """The partitioners and the vertex cuts, each after the name to show. None means a partitioner's own."""
    installed = plugins.names("partitioners")
    if isinstance(partitioners, str | os.PathLike) or callable(partitioners):
        partitioners = [partitioners]
    if not partitioners:
        partitioners = dict.fromkeys([*installed, *(VERTEX_CUTS if program is None else ())]).keys()
    names = list(map(str, partitioners)) if isinstance(partitioners, Mapping) else [None] * len(partitioners)
    given = partitioners.values() if isinstance(partitioners, Mapping) else partitioners
    named, cuts = [], []
    for name, one in zip(names, given, strict=True):
        if isinstance(one, str) and one in VERTEX_CUTS and one not in installed:
            cuts.append((name or one, one))
        else:
            named.append((name, one))
    return named, cuts


def _algorithm(program: Program | Callable[..., Result] | None) -> Callable[..., Result]:
    if program is None:
        return functools.partial(plugins.load("algorithms", "pagerank"), iterations=STEPS)
    if isinstance(program, Program):
        return functools.partial(run, program=program)
    takes_options = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(program).parameters.values())
    return program if takes_options else functools.wraps(program)(lambda engine, **_: program(engine))


def _is_pagerank(algorithm: Callable[..., Any]) -> bool:
    return function_of(algorithm)[0] is function_of(plugins.load("algorithms", "pagerank"))[0]


def _partition(graph: Graph, workers: int, partitioner: Any, repeat: int) -> tuple[str, Any, list[float]]:
    times = []
    for _ in range(repeat):
        began = time.perf_counter()
        name, owners = assign_owners(graph, workers, partitioner)
        times.append(time.perf_counter() - began)
    return name, owners, times


def _run(graph: Graph, algorithm: Callable[..., Result], repeat: int, **options: Any) -> Recording:
    """Each repeat has new workers, so that none profits from what the one before it built."""
    first = record(graph, algorithm, **options)
    others = [record(graph, algorithm, **options).stats for _ in range(repeat - 1)]
    _add_times(first.stats, "compute", [stats["seconds"]["compute"] for stats in [first.stats, *others]])
    return first


def _add_times(stats: dict[str, Any], name: str, times: list[float]) -> None:
    stats["seconds"][name] = statistics.median(times)
    if len(times) > 1:
        stats.setdefault("repeats", {})[name] = times


def _for_rounds(row: dict[str, Any], rounds: int) -> dict[str, Any]:
    totals = {key: row[key] * rounds for key in ("messages", "values", "bytes", "busiest") if row.get(key)}
    return {"routing": None} | row | totals | {"supersteps": rounds}


def _legend(
    runs: Sequence[Recording],
    rows: Sequence[Mapping[str, Any]],
    message_bytes: int | None,
    repeat: int,
    projection: Projection | None,
) -> tuple[str, ...]:
    if message_bytes:
        lines = [
            f"Estimates for one superstep in which every vertex broadcasts {counted(message_bytes, 'byte')}."
        ]
    else:
        program = runs[0].stats["program"] if runs else "pagerank"
        lines = [f"Program: {program}. Traffic is the total over all supersteps."]
    if baselines := dict.fromkeys(row["partitioner"] for row in rows[len(runs) :]):
        lines.append(f"Baselines from other systems are estimated: {', '.join(baselines)}.")
    if repeat > 1:
        lines.append(f"Times are medians of {repeat}, with their range.")
    else:
        lines.append("Times are of one try, which may include imports: repeat them to compare.")
    if any(row.get("oversubscribed") for row in rows):
        lines.append("* More workers than CPUs: the time says little about the partition.")
    if projection:
        lines.append(f"Projected, not measured: one superstep, with {projection}.")
    return tuple(lines)
