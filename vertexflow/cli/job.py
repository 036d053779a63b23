"""What every command that reads a graph does: check the outputs, read, compute, write, print."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import vertexflow as vf
from vertexflow import plugins
from vertexflow.cli.options import READING, RUNNING, given, with_flags
from vertexflow.cli.outputs import check_outputs, print_tsv, write
from vertexflow.cli.progress import Progress
from vertexflow.cli.ranks import is_first_rank, writes_parts
from vertexflow.io.summary import counted
from vertexflow.report.terminal import format_table, say
from vertexflow.system import machine
from vertexflow.system.inputs import recording_inputs
from vertexflow.system.streams import prints_to_terminal

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.present.labels import Labels

ROWS_ON_A_TERMINAL = 20


def run_job(values: dict[str, Any], algorithm: Callable[..., Any]) -> None:
    """Run `algorithm(graph, **running options)` as the shared options in `values` ask."""
    check_outputs(values)
    algorithm = _giving_rows(algorithm, needs_stats=bool(values["stats"] or values["report"]))
    with contextlib.ExitStack() as stack:
        if 1 < (values["workers"] or 0) <= machine.available_cpus() and machine.mpi_ranks() <= 1:
            from vertexflow.runtime.cluster.supervisor import launching_early

            stack.enter_context(launching_early(values["workers"]))
        graph = read(values)
        labels = _read_labels(graph, values) if values["labels"] or values["total_by"] else None
        progress = stack.enter_context(Progress("Starting", hidden=bool(values["interpreted"])))
        options = {"progress": progress.superstep, **given(values, RUNNING)}
        recording = None
        if values["report"]:
            from vertexflow.report.recording import record

            recording = record(graph, algorithm, **options)
        answer = recording.answer if recording else algorithm(graph, **options)
    in_parts = writes_parts(values, _main_rows(answer))
    if not is_first_rank():
        if in_parts:
            answer.save_parts(values["output"])
        return
    say(
        *([run_summary(answer.stats)] if isinstance(answer.stats.get("supersteps"), int) else []),
        *answer.notes,
    )

    top, on_terminal, stats = values["top"], prints_to_terminal(), answer.stats
    answer = _main_rows(answer)
    if values["total_by"]:
        answer, labels = _totals(answer, labels, values["total_by"]), None
    if isinstance(answer, vf.Result | vf.Table):
        most, total = (
            top or (ROWS_ON_A_TERMINAL if on_terminal and not values["output"] else None),
            len(answer),
        )
    else:
        top = most = total = None  # --top was per seed
    if labels:
        from vertexflow.present.side_by_side import labelled

        answer = labelled(answer, labels, most)
        recording = recording and dataclasses.replace(recording, answer=answer)
    rows = answer if in_parts else answer.to_polars(most) if most else answer.to_polars()
    write(values, rows, stats, page(Path(values["files"][0]).name, graph, [recording]) if recording else None)

    if on_terminal and not in_parts:
        shown = rows.head(top or ROWS_ON_A_TERMINAL)
        print(format_table(shown.columns, shown.iter_rows(), id_columns=_id_columns(answer, shown)))
        if len(shown) < (total := total or len(rows)) and not (top or values["output"]):
            say(f"{total - len(shown):,} more rows: --output FILE or a pipe takes them all.")
    elif not values["output"]:
        print_tsv(rows)


def read(values: dict[str, Any]) -> vf.Graph:
    """Read the graph. The outputs are checked again, because a format may read side files."""
    files, reading = values["files"], given(values, READING)
    keeps_largest = reading.pop("largest_component", False)
    with Progress(f"Reading {files[0]}"), recording_inputs() as inputs:
        graph = None
        if machine.mpi_ranks() > 1 and not keeps_largest:
            from vertexflow.store.temporary import read_together

            graph = read_together(
                files, *map(values.get, ("workers", "partitioner", "checkpoint")), **reading
            )
        graph = graph or vf.read_graph(files[0] if len(files) == 1 else list(files), **reading)
    check_outputs(values, inputs)
    say(*map(with_flags, graph.summary.lines()))
    if keeps_largest:
        with Progress("Finding the largest component"):
            graph = plugins.load("algorithms", "largest_component")(graph)
        say(f"The largest component has {graph.summary.size()}")
    return graph


def _read_labels(graph: vf.Graph, values: dict[str, Any]) -> Labels:
    from vertexflow.io.options import ReadOptions
    from vertexflow.present.labels import Labels

    options = ReadOptions(encoding=values["encoding"], separator=values["separator"])
    labels = Labels(graph, values["labels"], options)
    say(*labels.notes)
    return labels


def _main_rows(answer: Any) -> Any:
    """A program's rows of output, or its values by edge, take the place of its values by vertex."""
    if isinstance(answer, vf.Result) and answer.rows is not None:
        return answer.rows
    if isinstance(answer, vf.Result) and answer.edges is not None:
        has_state = bool(answer.edges.columns.keys() - {"source", "target", "removed"})
        return answer.edges if has_state or not answer.fields else answer
    return answer


def _totals(answer: Any, labels: Any, by: str) -> Any:
    from vertexflow.present.side_by_side import VertexTable, labelled, side_by_side

    if isinstance(answer, vf.Result):
        answer = side_by_side(answer.graph, {"": answer})
    if not isinstance(answer, VertexTable):
        raise vf.InputError("--total-by needs a row for each vertex, which this command does not give")
    return labelled(answer, labels).totals(by)


def _giving_rows(algorithm: Callable[..., Any], needs_stats: bool) -> Callable[..., Any]:
    """The same algorithm, but a Graph that it gives becomes a table of edges."""

    @functools.wraps(algorithm)
    def run(*arguments: Any, **options: Any) -> Any:
        answer = algorithm(*arguments, **options)
        if needs_stats and not answer.stats:
            raise vf.InputError("this command gives no statistics, so it takes neither --stats nor --report")
        if not isinstance(answer, vf.Graph):
            return answer
        from vertexflow.derive.export import edge_columns

        return vf.Table(answer, edge_columns(answer._contents()), ("source", "target"), answer.stats or {})

    return run


def _id_columns(answer: Any, rows: pl.DataFrame) -> int:
    """How many leading columns hold ids or text."""
    ids = answer.id_columns if isinstance(answer, vf.Table) else ("seed", "vertex")
    leading = itertools.takewhile(lambda column: column.name in ids or not column.dtype.is_numeric(), rows)
    return len(list(leading))


def page(*contents: Any) -> str:
    from vertexflow.report.page import render  # Plotly loads only for --report

    return render(*contents)


def run_summary(stats: Mapping[str, Any]) -> str:
    line = f"Ran {counted(stats['supersteps'], 'superstep')} in {stats['seconds']['compute']:.2f} s"
    if stats["workers"] > 1:
        line += (
            f" on {stats['workers']} workers ({stats['partitioner']}): "
            f"{counted(stats['cut_edges'], 'cut edge')}, {stats['traffic']['bytes']:,} bytes sent"
        )
    if stats.get("resumed_from"):
        line += f". Resumed from a checkpoint after {stats['resumed_from']:,} of them"
    if stats.get("error_bound") is not None:
        line += f". L1 error bound: {stats['error_bound']:.2e}"
    return line + "."
