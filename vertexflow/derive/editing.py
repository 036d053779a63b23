"""Adding and removing edges. The rows are copied around the changes, so nothing is sorted or hashed again."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from vertexflow.derive.contents import Contents
from vertexflow.edges.builder import EdgeBatch, checked_batch, numbered
from vertexflow.edges.csr import CSR
from vertexflow.edges.data import Coded, DataBuilder, EdgeData, kind_of
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, as_text, find, is_missing, narrowed
from vertexflow.io.frames import as_frame, shape_of
from vertexflow.io.guess.columns import choose_columns
from vertexflow.io.options import ReadOptions
from vertexflow.io.reading import sided
from vertexflow.system.shared_file import Array

Find = Callable[[Any], Array]  # the index of each id in the graph as it was, or -1


class _Given(NamedTuple):
    """Columns, as the user gave them."""

    sources: Any
    targets: Any
    weights: Any
    data: dict[str, Any]


def without_edges(graph: Contents, rows: Any, index_of: Find) -> Contents:
    """Every edge between each pair goes, parallel ones included. The vertices stay."""
    if (given := _columns_of(rows, [], "remove")) is None:
        return graph
    given = _on_sides(graph, given)
    sources, targets = index_of(given.sources), index_of(given.targets)
    pairs = _pairs(sources, targets)
    wanted = pairs if graph.directed else np.concatenate([pairs, _pairs(targets, sources)])
    places, held = _edges_into(graph.rows, wanted >> 32)
    for row in np.flatnonzero(~np.isin(pairs, held))[:1].tolist():
        source, target = (repr(str(graph.ids[int(ends[row])])) for ends in (sources, targets))
        raise InputError(f"there is no edge from {source} to {target} to remove")
    places = places[np.isin(held, wanted)]
    offsets, *columns = graph.rows
    lost = np.bincount(offsets.searchsorted(places, "right"), minlength=len(offsets))
    kept = [np.delete(column, places) if len(column) else column for column in columns]
    arrays = {name: np.delete(column, places) for name, column in graph.data.arrays.items()}
    return graph._replace(rows=CSR(offsets - lost.cumsum(), *kept), data=graph.data._replace(arrays=arrays))


def with_more_edges(graph: Contents, rows: Any, index_of: Find, keep_duplicates: bool) -> Contents:
    """Ids that the graph lacks become vertices. A new edge comes last among its target's."""
    if (given := _columns_of(rows, list(graph.data.arrays), "add")) is None:
        return graph
    graph, sources, targets = _with_vertices(graph, _on_sides(graph, given), index_of)
    edges, taken = checked_batch(sources, targets, given.weights, given.data), np.arange(len(sources))
    if not graph.directed:
        back = np.flatnonzero(sources != targets)
        taken = np.concatenate([taken, back])
        sources, targets = np.concatenate([sources, targets[back]]), np.concatenate([targets, sources[back]])
    if keep_duplicates or graph.weighted or edges.weights is not None or edges.data:
        order = np.lexsort([taken, targets])
    else:
        pairs, order = np.unique(_pairs(sources, targets), return_index=True)
        order = order[~np.isin(pairs, _edges_into(graph.rows, targets)[1])]
    return _inserted(graph, sources[order], targets[order], edges, taken[order])


def _on_sides(graph: Contents, given: _Given) -> _Given:
    """For a bipartite graph, rows that name no side are read as its file was: from left to right."""
    ids, columns = graph.ids, (given.sources, given.targets)
    if (
        isinstance(ids, np.ndarray)
        or graph.nodes is not None
        or not len(ids)
        or not ids[0].startswith("left:")
    ):
        return given
    if any(is_missing(one) or str(one).startswith(("left:", "right:")) for one in itertools.chain(*columns)):
        return given
    if not ids.str.contains("^(?:left|right):").all():
        return given
    sources, targets = sided(*map(as_ids, columns))
    return given._replace(sources=sources, targets=targets)


def _inserted(graph: Contents, sources: Array, targets: Array, edges: EdgeBatch, taken: Array) -> Contents:
    """The targets ascend, and `taken` says which of `edges` has each one's weight and data."""
    offsets, held, weights = graph.rows
    places, weighted = offsets[targets + 1], graph.weighted or edges.weights is not None
    if weighted:
        added = 1.0 if edges.weights is None else edges.weights[taken]
        weights = np.insert(weights if graph.weighted else np.ones(len(held)), places, added)
    gained = np.bincount(targets + 1, minlength=len(offsets))
    rows = CSR(offsets + gained.cumsum(), np.insert(held, places, sources), weights)

    for name, column in edges.data.items():
        if (
            isinstance(column, Coded) and name not in graph.data.categories
        ):  # one typo must not turn all to text
            kind = kind_of(graph.data.arrays[name].dtype)
            raise InputError(f"the edge data {name!r} would hold both {kind} and text")
    both, (arrays, labels) = DataBuilder(), graph.data  # it checks the types and merges the labels
    both.add({name: Coded(one, labels[name]) if name in labels else one for name, one in arrays.items()})
    both.add({name: column[taken] for name, column in edges.data.items()})
    arrays, labels = both.finish()
    arrays = {name: np.insert(one[: len(held)], places, one[len(held) :]) for name, one in arrays.items()}
    return graph._replace(rows=rows, weighted=weighted, data=EdgeData(arrays, labels))


def _with_vertices(graph: Contents, given: _Given, index_of: Find) -> tuple[Contents, Array, Array]:
    """The graph with every id that the edges name, and the indices of their sources and targets in it."""
    columns = given.sources, given.targets
    ends = [index_of(column) for column in columns]
    if min(map(np.min, ends)) >= 0:
        return graph, ends[0], ends[1]
    indices, values = np.concatenate(ends), np.fromiter((one for column in columns for one in column), object)
    for at in np.flatnonzero(np.fromiter(map(is_missing, values), bool))[:1]:
        raise InputError(f"in `add=`, the row at position {at % len(ends[0])} lacks an id")
    is_new = indices < 0
    new = as_ids(values[is_new])
    if not isinstance(graph.ids, np.ndarray):
        new = as_text(new)
    elif not isinstance(new, np.ndarray) and not isinstance(new := narrowed(new), np.ndarray):
        texts, places = numbered(as_text(graph.ids))  # the ids become text, which has another order
        graph, indices = graph.induced(np.argsort(places))._replace(ids=texts), places[indices].astype(int)
    new, places = numbered(new)
    nodes = np.empty(len(new), object)
    nodes[places] = values[is_new]
    graph, moved = _with_isolated(graph, new, nodes)
    indices = moved[indices].astype(np.int64)
    indices[is_new] = find(graph.ids, new)[places]
    return graph, indices[: len(ends[0])], indices[len(ends[0]) :]


def _with_isolated(graph: Contents, new: Ids, nodes: Array) -> tuple[Contents, Array]:
    """The graph with these sorted ids among its own, and the index to which each of its own has moved."""
    count, ids, (offsets, sources, weights) = len(graph.ids), graph.ids, graph.rows
    if isinstance(ids, np.ndarray):
        places = ids.searchsorted(new)
        ids = np.insert(ids.astype(np.int64, copy=False), places, new)
    else:
        places = ids.search_sorted(as_text(new)).to_numpy().astype(np.int64)
        order = np.insert(np.arange(count), places, np.arange(count, count + len(new)))
        ids = ids.clone().append(as_text(new)).gather(order)
    moved = np.delete(np.arange(len(ids), dtype=np.uint32), places + np.arange(len(new)))
    rows = CSR(
        np.insert(offsets, places, offsets[places]),
        sources if places[0] == count else moved.take(sources),
        weights,
    )
    all_nodes = None if graph.nodes is None else np.insert(graph.nodes, places, nodes)
    return graph._replace(ids=ids, nodes=all_nodes, rows=rows), moved


def _columns_of(rows: Any, names: list[str], keyword: str) -> _Given | None:
    """From a frame, or rows of a source, a target, perhaps a weight, and the data. None if it is empty."""
    form = ", ".join(["source", "target", "[weight]", *names])
    misfit = InputError(f"`{keyword}=` takes a frame, or rows of equal length such as [({form})]")
    if rows is None:
        return None
    is_table = any(hasattr(rows, sign) for sign in ("columns", "__arrow_c_stream__", "collect_schema"))
    if is_table or isinstance(rows, dict) or getattr(getattr(rows, "dtype", None), "names", None):
        options = ReadOptions(edge_data=tuple(names))
        frame = as_frame(rows, options)
        roles, columns = choose_columns(shape_of(frame), options), frame.columns
        weights = None if roles.weight is None else columns[roles.weight]
        data = {name: columns[column] for name, column in roles.data.items()}
        given = _Given(columns[roles.ends[0]], columns[roles.ends[1]], weights, data)
        if len(given.sources) != len(given.targets):
            raise misfit
        return given if len(given.sources) else None
    if not len(rows := rows if isinstance(rows, np.ndarray) else list(rows)):
        return None
    if isinstance(rows, np.ndarray):
        columns = list(rows.T) if rows.ndim == 2 else []
    elif all(_is_row(row) and len(row) == len(rows[0]) for row in rows):
        columns = list(map(list, zip(*rows, strict=True)))
    else:
        raise misfit
    spare = len(columns) - 2 - len(names)
    if spare < 0 or (spare > 1 and keyword == "add"):
        raise misfit
    data = dict(zip(names, columns[2 + spare :], strict=True))
    return _Given(columns[0], columns[1], columns[2] if spare else None, data)


def _is_row(row: Any) -> bool:
    return isinstance(row, Sequence | np.ndarray) and not isinstance(row, str | bytes)


def _pairs(sources: Array, targets: Array) -> Array:
    """One number for each edge, which sorts by target."""
    return np.asarray(targets.astype(np.int64) << 32 | sources)


def _edges_into(rows: CSR, targets: Array) -> tuple[Array, Array]:
    """The places of the in-edges of these vertices, and their pairs."""
    targets = np.unique(targets)
    firsts, lengths = rows.offsets[targets], rows.offsets[targets + 1] - rows.offsets[targets]
    places = np.repeat(firsts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
    return places, _pairs(rows.neighbors[places], np.repeat(targets, lengths))
