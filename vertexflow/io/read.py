"""`read_graph`: a file, as it is, to a Graph."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from vertexflow.edges.builder import GraphBuilder
from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.io.options import Column, ReadOptions, Where, conditions
from vertexflow.io.stream import EdgeStream, Paths, as_paths
from vertexflow.io.summary import LoadFacts


def read_graph(
    paths: Paths,
    *,
    source: Column | None = None,
    target: Column | None = None,
    weight: Column | None = None,
    unweighted: bool = False,
    undirected: bool = False,
    keep_duplicates: bool = False,
    drop_self_loops: bool = False,
    where: Where | None = None,
    vertices: str | os.PathLike[str] | Iterable[Any] | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    format: str | None = None,
) -> Graph:
    """Read a file, several part files, a folder of them, a store, or standard input ("-") as one graph.

    `source`, `target` and `weight` are header names, or positions counted from 1. `where` keeps the
    rows that match `"COL=VALUE"` or `"COL!=VALUE"`. `vertices`, a file of ids or the ids themselves,
    adds isolated vertices. What is not given is found in the file; where that would be a guess, an
    `InputError` names the option that settles it. `graph.summary` says what was done.
    """
    started = time.perf_counter()
    options = ReadOptions(
        source, target, weight, unweighted, undirected, conditions(where), vertices, header, encoding, format
    )
    paths = as_paths(paths)
    if store := store_among(paths):
        from vertexflow.store.graph import StoredGraph

        rules = {"keep_duplicates": keep_duplicates, "drop_self_loops": drop_self_loops}
        return StoredGraph(store, vars(options) | rules | {"where": where})
    stream, builder = EdgeStream(paths, options), GraphBuilder()
    stream.pour_into(builder)
    directed, facts = stream.directed, stream.reading.facts
    keep_duplicates = keep_duplicates and stream.repeats_are_edges
    ids, rows = builder.finish(directed, keep_duplicates, drop_self_loops, facts)
    graph = Graph(ids, rows, directed, builder.weighted, facts)
    if graph.has_text_ids:
        _note_comments_read_as_edges(graph.id_column, facts)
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


def store_among(paths: Paths) -> Path | None:
    """The store that `paths` name, if they name one."""
    given = as_paths(paths)
    for path in given:
        if (folder := Path(path).expanduser()).is_dir():
            from vertexflow.store.folder import is_store

            if is_store(folder):
                if len(given) > 1:
                    raise InputError(f"{path} is a store, which cannot be read together with other files")
                return folder
    return None
