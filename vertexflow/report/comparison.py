"""The same program under several partitioners, side by side."""

from __future__ import annotations

import copy
import functools
import inspect
import itertools
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow import plugins
from vertexflow.engine import graph_of, run
from vertexflow.errors import InputError, NotApplicable, RunError
from vertexflow.graph import Graph
from vertexflow.partitioning import Partitioner, assign_owners, imbalance
from vertexflow.program import Program
from vertexflow.report import mapreduce
from vertexflow.report.estimate import estimate_superstep
from vertexflow.report.recording import Recording, record
from vertexflow.report.traffic import label, per_superstep, traffic_table
from vertexflow.result import Result
from vertexflow.runtime.cluster.cluster import MAX_WORKERS
from vertexflow.runtime.partition.routing import Routing
from vertexflow.system.forks import require_polars
from vertexflow.tables import Table

if TYPE_CHECKING:
    import polars as pl

STEPS = 10
MOST_WORKERS_ESTIMATED = 1024


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. It prints as a table."""

    graph: Graph
    runs: list[Recording]
    notes: tuple[str, ...]

    @property
    def stats(self) -> list[dict[str, Any]]:
        """The statistics of each run."""
        return [one.stats for one in self.runs]

    @functools.cached_property
    def rows(self) -> list[dict[str, Any]]:
        """A row for each run, then MapReduce's. Messages, values and bytes are those of one superstep."""
        rows = [_row(stats) for stats in self.stats]
        for workers in dict.fromkeys(row["workers"] for row in rows.copy()):
            for name, combiner in ("mapreduce", False), ("mapreduce+combiner", True):
                known = {
                    "partitioner": name,
                    "workers": workers,
                    **mapreduce.shuffle(self.graph, workers, combiner),
                }
                rows.append(dict.fromkeys(rows[0]) | known)
        return rows

    def to_polars(self) -> pl.DataFrame:
        import polars as pl

        require_polars("Making a polars table")
        return pl.DataFrame(self.rows, infer_schema_length=None)

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page of charts that works offline."""
        from vertexflow.report.page import render
        from vertexflow.system.files import open_output

        with open_output(path) as file:
            file.write(render("Comparison", self.graph, self.runs, self.rows).encode())

    def __repr__(self) -> str:
        from vertexflow.report.terminal import format_table

        return format_table(*traffic_table(self.rows))


def compare(
    graph: Graph,
    workers: int | Sequence[int],
    partitioners: Sequence[Partitioner] | str | None = None,
    program: Program | Callable[..., Result] | None = None,
    *,
    routing: Routing | Sequence[Routing] = "auto",
    estimate: bool = False,
    **options: Any,
) -> Comparison:
    """Run a program under each partitioner, worker count and routing, and check that the answers agree.

    `partitioners` defaults to all that apply. `program` is a Program or a function of an Engine, by default
    ten synchronous PageRank steps. `estimate` runs nothing, and counts one such step from the routing alone.
    """
    graph = copy.copy(graph_of(graph))
    graph.store = None  # a store's own partition is not the one to try
    counts = list(workers) if isinstance(workers, Sequence) else [workers]
    routings = [routing] if isinstance(routing, str) else routing
    _check(counts, program, estimate)
    named = [partitioners] if isinstance(partitioners, str) else partitioners
    runs: list[Recording] = []
    notes = []
    for count, partitioner in itertools.product(counts, named or plugins.names("partitioners")):
        began = time.perf_counter()
        try:
            name, owners = assign_owners(graph, count, partitioner)
        except NotApplicable as reason:
            if named:
                raise
            notes.append(f"Left out {partitioner}: {reason}")
            continue
        partition_seconds = time.perf_counter() - began
        for way in routings:
            if estimate:
                one = Recording(_estimate(graph, owners, count, way), owners=owners)
            else:
                one = record(
                    graph, _algorithm(program), workers=count, partitioner=owners, routing=way, **options
                )
            one.stats["partitioner"], one.stats["seconds"]["partition"] = name, partition_seconds
            runs.append(one)
            if not (estimate or _agree(runs[0].answer, one.answer, exact_steps=program is None)):
                raise RunError(f"the answers differ between {label(runs[0].stats)} and {label(one.stats)}")
    if len(runs) > 1 and not estimate:
        notes.append("The answers agree.")
    return Comparison(graph, runs, tuple(dict.fromkeys(notes)))


def _check(counts: Sequence[int], program: object, estimate: bool) -> None:
    most = MOST_WORKERS_ESTIMATED if estimate else MAX_WORKERS
    if not (counts and all(isinstance(count, Integral) and 1 <= count <= most for count in counts)):
        raise InputError(
            f"workers must be from 1 to {MAX_WORKERS}, or to {MOST_WORKERS_ESTIMATED:,} in an estimate"
        )
    if estimate and program is not None:
        raise InputError(
            "an estimate runs no program: it counts one superstep in which every vertex broadcasts"
        )


def _algorithm(program: Program | Callable[..., Result] | None) -> Callable[..., Result]:
    if program is None:
        return functools.partial(plugins.load("algorithms", "pagerank"), iterations=STEPS)
    if isinstance(program, Program):
        return functools.partial(run, program=program)
    takes_options = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(program).parameters.values())
    return program if takes_options else lambda engine, **_: program(engine)


def _estimate(graph: Graph, owners: Any, workers: int, routing: Routing) -> dict[str, Any]:
    step = estimate_superstep(graph, owners, workers, routing)
    return {
        "vertices": graph.num_vertices,
        "edges": graph.num_edges,
        "workers": workers,
        "routing": routing,
        "estimated": True,
        "cut_edges": step.pop("cut_edges"),
        "imbalance": imbalance(graph, owners, workers),
        "traffic": {**step, "by_superstep": [step]},
        "seconds": {"read": graph.read_seconds},
    }


def _agree(first: Any, second: Any, exact_steps: bool) -> bool:
    """Within their error bounds where they have them; else up to rounding, and integers exactly."""
    ours, theirs = _columns(first), _columns(second)
    if isinstance(first, Result) and not exact_steps and None not in (first.error_bound, second.error_bound):
        return bool(np.abs(ours[0] - theirs[0]).sum() <= first.error_bound + second.error_bound)
    return all(map(_are_close, ours, theirs))


def _columns(answer: Any) -> list[Any]:
    if isinstance(answer, Result):
        return [answer.dense().values]
    if isinstance(answer, Table):
        return list(answer.columns.values())
    if isinstance(answer, Graph):
        return [column for column in answer.edges() if column is not None]
    raise InputError(f"compare needs a vf.Result, a vf.Table or a vf.Graph, but got {type(answer).__name__}")


def _are_close(ours: Any, theirs: Any) -> bool:
    if ours.dtype.kind != "f" or ours.shape != theirs.shape:
        return np.array_equal(ours, theirs)
    rounding = np.finfo(ours.dtype).eps ** 0.5
    largest = np.abs(ours[np.isfinite(ours)]).max(initial=0)
    return np.allclose(ours, theirs, rtol=rounding, atol=rounding * largest / 1000, equal_nan=True)


def _row(stats: dict[str, Any]) -> dict[str, Any]:
    row = {key: stats[key] for key in ("partitioner", "workers", "routing", "cut_edges")}
    row |= {**per_superstep(stats), "imbalance": stats["imbalance"]}
    if "by_worker" in stats:
        row["peak_mb"] = " ".join(f"{worker['peak_memory'] / 1e6:.0f}" for worker in stats["by_worker"])
    row["partition_seconds"] = stats["seconds"]["partition"]
    return row if "estimated" in stats else row | {"run_seconds": stats["seconds"]["compute"]}
