"""Other libraries' frames, matrices and graphs as the arguments of `Graph.from_edges`.

Each is reached through its own methods, so none of those libraries is imported.
"""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids
from vertexflow.io.columns import Columns, Shape, choose_columns
from vertexflow.io.display import listed
from vertexflow.io.options import Column, ReadOptions


def frame_edges(
    frame: Any, source: Column | None, target: Column | None, weight: Column | None, unweighted: bool
) -> tuple[tuple[Any, Any, Any], Columns]:
    names, columns = _named_columns(frame)
    firsts = [np.asarray(column[:1]).tolist() for column in columns]
    numeric = frozenset(i for i, first in enumerate(firsts) if all(isinstance(one, Real) for one in first))
    try:
        chosen = choose_columns(
            Shape(names, len(columns), numeric), ReadOptions(source, target, weight, unweighted)
        )
    except InputError as error:
        present = f" (the frame has {listed(names)})" if names and "the columns are" not in str(error) else ""
        raise InputError(str(error).replace("--", "") + present) from None
    weights = None if chosen.weight is None else columns[chosen.weight]
    return (columns[chosen.source], columns[chosen.target], weights), chosen


def matrix_edges(matrix: Any, directed: bool, ids: Any, unweighted: bool) -> dict[str, Any]:
    from scipy.sparse import coo_array, triu

    entries = coo_array(matrix)
    if entries.ndim != 2 or entries.shape[0] != entries.shape[1]:
        raise InputError(f"the matrix has shape {entries.shape}; a graph needs a square one")
    if entries.dtype.kind == "c" and not unweighted:
        raise InputError("complex entries are no weights; pass unweighted=True")
    if not directed and ((rows := entries.tocsr()) != rows.T).nnz == 0:
        entries = triu(entries)  # a symmetric matrix holds each edge twice
    vertices = np.arange(entries.shape[0]) if ids is None else _distinct(ids, entries.shape[0])
    ends = [end if ids is None else vertices[end] for end in (entries.row, entries.col)]
    if unweighted or entries.dtype == np.bool_:
        stored = np.flatnonzero(entries.data)  # without weights, a stored zero is no link
        return _arguments(ends[0][stored], ends[1][stored], None, directed, vertices)
    return _arguments(*ends, entries.data, directed, vertices)


def networkx_edges(graph: Any, weight: str | None) -> dict[str, Any]:
    vertices = _distinct(list(graph), len(graph))
    place = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=weight or "weight"))
    ends = [vertices[np.fromiter((place[edge[end]] for edge in edges), np.int64)] for end in (0, 1)]
    weights = _attribute(weight, [edge[2] for edge in edges])
    return _arguments(*ends, weights, graph.is_directed(), vertices) | {"keep_duplicates": True}


def igraph_edges(graph: Any, weight: str | None) -> dict[str, Any]:
    count = graph.vcount()
    vertices = _distinct(graph.vs["name"], count) if "name" in graph.vs.attributes() else np.arange(count)
    pairs = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2)
    weights = _attribute(weight, graph.es[weight] if weight in graph.es.attributes() else [])
    arguments = _arguments(
        vertices[pairs[:, 0]], vertices[pairs[:, 1]], weights, graph.is_directed(), vertices
    )
    return arguments | {"keep_duplicates": True}


def _arguments(*values: Any) -> dict[str, Any]:
    return dict(zip(("sources", "targets", "weights", "directed", "vertices"), values, strict=True))


def _named_columns(frame: Any) -> tuple[list[str] | None, list[Any]]:
    if isinstance(frame, Mapping) or hasattr(frame, "iloc"):
        return [str(name) for name in frame], [column for _, column in frame.items()]
    if hasattr(frame, "column_names"):
        return list(frame.column_names), list(frame.columns)
    if hasattr(frame, "collect_schema"):
        frame = frame.lazy().collect()
        return frame.columns, frame.get_columns()
    array = frame if isinstance(frame, np.ndarray) else np.array(list(frame), object)
    if array.dtype.names:
        return list(array.dtype.names), [array[name] for name in array.dtype.names]
    if array.ndim != 2:
        raise InputError("expected a table, or rows of equal length, with one edge a row")
    return None, list(array.T)


def _distinct(names: Any, count: int) -> Ids:
    ids = as_ids(names)
    distinct = len(np.unique(ids)) if isinstance(ids, np.ndarray) else ids.n_unique()
    if not len(ids) == distinct == count:
        raise InputError(f"{count:,} vertices need as many ids that differ as text, but have {distinct:,}")
    return ids


def _attribute(name: str | None, values: list[Any]) -> list[Any] | None:
    """Edge weights, or None if no edge has the default attribute."""
    missing = values.count(None)
    if name is None or (name == "weight" and missing == len(values)):
        return None
    if missing or not values:
        raise InputError(f"not every edge has the attribute {name!r}; set it, or pass weight=None")
    return values
