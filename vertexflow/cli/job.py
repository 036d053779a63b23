"""What every command that reads a graph does: check the outputs, read, compute, write, print."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import vertexflow as vf
from vertexflow import plugins
from vertexflow.cli.options import READING, RUNNING, given, with_flags
from vertexflow.cli.outputs import check_outputs, print_tsv, write
from vertexflow.cli.progress import Progress
from vertexflow.cli.ranks import is_first_rank
from vertexflow.io.summary import counted
from vertexflow.report.terminal import format_table, say
from vertexflow.system import machine
from vertexflow.system.inputs import recording_inputs
from vertexflow.system.streams import prints_to_terminal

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
        progress = stack.enter_context(Progress("Starting", hidden=bool(values["interpreted"])))
        options = {"progress": progress.superstep, **given(values, RUNNING)}
        if values["report"]:
            from vertexflow.report.recording import record

            recording = record(graph, algorithm, **options)
            answer, html = recording.answer, page(Path(values["files"][0]).name, graph, [recording])
        else:
            answer, html = algorithm(graph, **options), None
    if not is_first_rank():
        return
    if answer.stats:
        say(_run_summary(answer.stats), *answer.notes)

    top, on_terminal = values["top"], prints_to_terminal()
    if isinstance(answer, vf.Result) and answer.rows is not None:
        answer = answer.rows
    elif isinstance(answer, vf.Result) and answer.edges is not None:
        has_state = bool(answer.edges.columns.keys() - {"source", "target", "removed"})
        answer = answer.edges if has_state or not answer.fields else answer
    if isinstance(answer, vf.Result | vf.Table):
        rows = answer.to_polars(top or (ROWS_ON_A_TERMINAL if on_terminal and not values["output"] else None))
        total = len(answer)
    else:
        rows = answer.to_polars()
        top, total = None, len(rows)  # --top was per seed
    write(values, rows, answer.stats, html)

    if on_terminal:
        shown = rows.head(top or ROWS_ON_A_TERMINAL)
        print(format_table(shown.columns, shown.iter_rows(), id_columns=_id_columns(answer)))
        if len(shown) < total and not (top or values["output"]):
            say(f"{total - len(shown):,} more rows: --output FILE or a pipe takes them all.")
    elif not values["output"]:
        print_tsv(rows)


def read(values: dict[str, Any]) -> vf.Graph:
    """Read the graph. The outputs are checked again, because a format may read side files."""
    files, reading = values["files"], given(values, READING)
    keeps_largest = reading.pop("largest_component", False)
    with Progress(f"Reading {files[0]}"), recording_inputs() as inputs:
        graph = vf.read_graph(files[0] if len(files) == 1 else list(files), **reading)
    check_outputs(values, inputs)
    say(*map(with_flags, graph.summary.lines()))
    if keeps_largest:
        with Progress("Finding the largest component"):
            graph = plugins.load("algorithms", "largest_component")(graph)
        say(f"The largest component has {graph.summary.size()}")
    return graph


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


def _id_columns(answer: Any) -> int:
    """How many leading columns hold ids."""
    if isinstance(answer, vf.Table):
        return len(list(itertools.takewhile(answer.id_columns.__contains__, answer.columns)))
    return 1 if isinstance(answer, vf.Result) else 2


def page(*contents: Any) -> str:
    from vertexflow.report.page import render  # Plotly loads only for --report

    return render(*contents)


def _run_summary(stats: Mapping[str, Any]) -> str:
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
