"""What every command that reads a graph does: check the outputs, read, compute, write, print."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import vertexflow as vf
from vertexflow.cli.options import READING, RUNNING, given
from vertexflow.cli.progress import Progress
from vertexflow.cli.ranks import is_first_rank
from vertexflow.io.summary import counted
from vertexflow.report.terminal import format_table, say
from vertexflow.system import machine

if TYPE_CHECKING:
    import polars as pl

ROWS_ON_A_TERMINAL = 20
_INPUTS = ("files", "vertices", "seed_weights", "each", "partitioner", "program", "settings")


def run_job(values: dict[str, Any], algorithm: Callable[..., Any]) -> None:
    """Run `algorithm(graph, **running options)` as the shared options in `values` ask."""
    check_outputs(values)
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
    say(_run_summary(answer.stats), *answer.notes)

    top, on_terminal = values["top"], sys.stdout.isatty()
    if isinstance(answer, vf.Result):
        rows = answer.to_polars(top or (ROWS_ON_A_TERMINAL if on_terminal and not values["output"] else None))
        total = len(answer)
    else:
        rows = answer.to_polars()
        top, total = None, len(rows)  # --top was per seed
    write(values, rows, answer.stats, html)

    if on_terminal:
        shown = rows.head(top or ROWS_ON_A_TERMINAL)
        print(format_table(shown.columns, shown.iter_rows(), id_columns=shown.columns.index("vertex") + 1))
        if len(shown) < total and not (top or values["output"]):
            say(f"{total - len(shown):,} more rows: --output FILE or a pipe takes them all.")
    elif not values["output"]:
        print_tsv(rows)


def check_outputs(values: Mapping[str, Any]) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace an input."""
    from vertexflow.io.write import SUFFIXES
    from vertexflow.system.files import check_output

    taken = {path: "an input" for name in _INPUTS for path in _paths(values.get(name))}
    earlier_result = _paths(values.get("warm_start"))  # which the new result, and only that, may replace
    for name in "output", "stats", "report":
        if values.get(name) is not None:
            check_output(values[name], SUFFIXES if name == "output" else None)
            path = Path(values[name]).expanduser().resolve()
            if path in taken or (path in earlier_result and name != "output"):
                raise vf.InputError(f"--{name} {values[name]} would overwrite {taken.get(path, 'an input')}")
            if path.parent in _paths(values.get("files")):
                raise vf.InputError(f"--{name} {values[name]} would become part of the folder that is read")
            taken[path] = f"--{name}"


def _paths(value: str | tuple[str, ...] | None) -> set[Path]:
    """The files that an option may name: as they stand, in `path.py:Name`, or in `NAME=path`."""
    texts = [value] if isinstance(value, str) else value or ()
    forms = {form for text in texts for form in (text, text.rpartition(":")[0], text.partition("=")[2])}
    return {Path(path).resolve() for path in map(os.path.expanduser, forms) if os.path.exists(path)}


def read(values: dict[str, Any]) -> vf.Graph:
    files = values["files"]
    with Progress(f"Reading {files[0]}"):
        graph = vf.read_graph(files[0] if len(files) == 1 else list(files), **given(values, READING))
    say(*graph.summary.lines())
    return graph


def write(
    values: Mapping[str, Any], rows: pl.DataFrame, stats: object = None, html: str | None = None
) -> None:
    """Write --output, --stats and --report: none of them appears unless all could be written."""
    from vertexflow.io.write import write_table
    from vertexflow.system.files import atomic

    with contextlib.ExitStack() as pending:
        if values.get("stats"):
            pending.enter_context(atomic(values["stats"])).write_text(json.dumps(stats, indent=2) + "\n")
        if html:
            pending.enter_context(atomic(values["report"])).write_text(html, encoding="utf-8")
        if values.get("output"):
            guarded = write_table(rows, values["output"])
            say(f"Wrote {counted(len(rows), 'row')} to {values['output']}.")
            if guarded:
                say(f"Guarded {counted(guarded, 'id')} with a leading ' against spreadsheet formulas.")


def page(*contents: Any) -> str:
    from vertexflow.report.page import render  # Plotly loads only for --report

    return render(*contents)


def print_tsv(rows: pl.DataFrame) -> None:
    from vertexflow.io.write import write_tsv

    sys.stdout.flush()
    write_tsv(rows, sys.stdout.buffer)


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
