"""A graph's edges for other libraries: by id, and with an undirected edge once."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.derive.contents import Contents
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    import polars as pl


def numpy_texts(texts: list[str], places: Array) -> Array:
    return np.array(texts, object)[places]


def polars_texts(texts: list[str], places: Array) -> pl.Series:
    import polars as pl

    return pl.Series(texts, dtype=pl.String).gather(places)


def edge_columns(
    graph: Contents,
    ids_at: Callable[[Array], Any] = np.asarray,
    texts_at: Callable[[list[str], Array], Any] = numpy_texts,
) -> dict[str, Any]:
    """Columns that read back as the same edges. The two functions make those of ids and of text."""
    sources, targets = graph.rows.neighbors, graph.targets()
    once = slice(None) if graph.directed else np.flatnonzero(sources <= targets)
    columns = {"source": ids_at(sources[once]), "target": ids_at(targets[once])}
    if graph.weighted:
        columns["weight"] = graph.rows.weights[once]
    for name, values in graph.data.arrays.items():
        texts = graph.data.categories.get(name)
        column = values[once] if texts is None else texts_at(texts, values[once])
        columns[f"{name}_data" if name in columns else name] = column
    return columns


def as_networkx(graph: Contents, nodes: Array) -> Any:
    import networkx as nx

    columns = edge_columns(graph)
    sources, targets = columns.pop("source"), columns.pop("target")
    pairs = np.sort(sources.astype(np.int64) << 32 | targets)
    kinds = (nx.MultiGraph, nx.MultiDiGraph) if (pairs[1:] == pairs[:-1]).any() else (nx.Graph, nx.DiGraph)
    theirs = kinds[graph.directed]()
    theirs.add_nodes_from(nodes.tolist())
    edges = [nodes[sources].tolist(), nodes[targets].tolist()]
    if columns:
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        edges.append(dict(zip(columns, row, strict=True)) for row in rows)
    theirs.add_edges_from(zip(*edges, strict=True))
    return theirs
