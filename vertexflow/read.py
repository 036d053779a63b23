"""`read_graph`: a file, as it is, to a Graph."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from typing import Any

import polars as pl

from vertexflow.graph import Graph
from vertexflow.io.options import ColumnKey, ReadOptions, Where
from vertexflow.io.parts import Paths, as_paths
from vertexflow.io.stream import EdgeStream
from vertexflow.io.summary import LoadFacts
from vertexflow.io.text.source import expanded


def read_graph(
    paths: Paths,
    *,
    source: ColumnKey | None = None,
    target: ColumnKey | None = None,
    weight: ColumnKey | None = None,
    edge_data: ColumnKey | Iterable[ColumnKey] | None = None,
    unweighted: bool = False,
    undirected: bool = False,
    directed: bool = True,
    reverse: bool = False,
    bipartite: bool | None = None,
    keep_duplicates: bool = False,
    drop_self_loops: bool = False,
    where: Where | None = None,
    vertices: str | os.PathLike[str] | Iterable[Any] | None = None,
    merge: Any = None,
    header: bool | None = None,
    separator: str | None = None,
    skip_rows: int = 0,
    sheet: str | None = None,
    encoding: str | None = None,
    format: str | None = None,
) -> Graph:
    """Read a file, several part files, a folder of them, a store, or standard input ("-") as one graph.

    What is not given is found in the file; where that would be a guess, an `InputError` names the keyword
    that settles it. `graph.summary` says what was done.

    source, target, weight: columns, by header name or by position from 1.
    edge_data: more columns to keep, as `graph.edge_data`. Repeated rows then stay separate edges.
    unweighted: ignore the file's weights.
    undirected: each edge runs both ways. `directed=False` says the same.
    reverse: each edge runs from its target to its source.
    bipartite: whether sources and targets are two kinds of vertex, with ids such as `left:1` and `right:1`.
    keep_duplicates: repeated rows stay separate edges.
    drop_self_loops: leave out edges from a vertex to itself.
    where: keep the rows that match `"COL=VALUE"`; also `!=`, `^=` (starts with), `<`, `<=`, `>` and `>=`.
    vertices: a file of ids, or the ids themselves, which are vertices even if they have no edge.
    merge: ids that become other ids, such as redirects: a file or frame of pairs, or a dict.
    header: whether the first row names the columns.
    separator: the text between cells.
    skip_rows: the number of lines to pass over at the top.
    sheet: the sheet of a workbook.
    encoding: of text that is not UTF-8.
    format: one of `vertexflow.io.stream.FORMATS`, where the file does not show it.
    """
    keywords = {name: value for name, value in locals().items() if name != "paths"}
    started, options, paths = time.perf_counter(), ReadOptions.of(**keywords), as_paths(paths)
    if any(path and expanded(path).is_dir() for path in paths):
        from vertexflow.store.graph import (
            open_store,  # only a folder can be a store, and this loads the runtime
        )

        if graph := open_store(paths, options):
            return graph
    stream = EdgeStream(paths, options)
    graph = Graph.from_batches(stream, stream.reading)
    if graph.has_text_ids:
        _note_comments_read_as_edges(graph.id_column, stream.reading.facts)
    graph.read_seconds = time.perf_counter() - started
    return graph


def _note_comments_read_as_edges(ids: pl.Series, facts: LoadFacts) -> None:
    """Below the first row, `# end` has the cells of an edge and so is one. Few who write it mean that."""
    for mark in "#%":
        for one in ids.slice(ids.search_sorted(mark), 1):
            if one.partition(" ")[0] == mark:
                facts.note(
                    f"{one[:60]!r} is a vertex: a later comment with the table's number of cells is an edge"
                )
