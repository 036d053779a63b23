"""A matrix as edges: entry (i, j) weighs the edge from i to j. Files and arrays share these rules."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from vertexflow.edges.builder import EdgeBatch, checked_batch
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, as_text
from vertexflow.io.reading import Reading


def matrix_edges(
    matrix: Any, labels: tuple[Any, Any] | None, reading: Reading, first: int = 0
) -> Iterator[EdgeBatch]:
    """The rows and the columns have these `labels` as ids, or else are numbered from `first`.

    Repeated entries add up, as in SciPy. In an undirected graph a pair is one edge, with the larger of its
    two entries.
    """
    from scipy.sparse import csr_array

    options = reading.options
    if options.columns:
        raise InputError(
            "a matrix has no columns for `source=`, `target=`, `weight=`, `edge_data=` or `where=`"
        )
    if np.ndim(matrix) != 2:
        raise InputError(f"a matrix has two dimensions, but this has the shape {np.shape(matrix)}")
    rows = csr_array(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    if rows.dtype.kind == "c" and not options.unweighted:
        raise InputError("complex entries are no weights; give `unweighted=True`")
    if rows.shape[0] != rows.shape[1] and not reading.bipartite:
        cause = f"the matrix is {rows.shape[0]:,} by {rows.shape[1]:,}, which is not square"
        raise InputError(f"{cause}; if its rows and columns are two kinds of vertex, give `bipartite=True`")
    row_ids, column_ids = (
        np.arange(first, first + count) if labels is None else _distinct(labels[axis], count)
        for axis, count in enumerate(rows.shape)
    )
    if labels and not reading.bipartite and not _are_equal(row_ids, column_ids):
        rows, column_ids = rows[:, _places(column_ids, row_ids)], row_ids
    reading.declare_sides(row_ids, column_ids)
    if not (reading.directed or reading.bipartite):
        rows = upper_triangle(rows)
    entries = rows.tocoo(copy=False)
    sources, targets, weights = entries.row, entries.col, entries.data
    if options.unweighted or weights.dtype == np.bool_:
        stored = np.flatnonzero(weights)  # without weights, a stored zero is no link
        sources, targets, weights = sources[stored], targets[stored], None
    if labels or first:
        sources, targets = row_ids[sources], column_ids[targets]
    yield checked_batch(sources, targets, weights)


def upper_triangle(rows: Any) -> Any:
    """Each pair once. SciPy's `maximum` would drop a stored zero, which is an edge of length 0."""
    from scipy.sparse import coo_array, triu

    if (rows != rows.T).nnz == 0 and rows.data.all():
        return triu(rows)
    entries = rows.tocoo()
    low, high = np.minimum(entries.row, entries.col), np.maximum(entries.row, entries.col)
    # The largest of a pair comes last, unless the other is negative, which must still be refused.
    order = np.lexsort((np.where(entries.data.real < 0, np.inf, abs(entries.data)), high, low))
    is_last = np.append((np.diff(low[order]) != 0) | (np.diff(high[order]) != 0), True)
    kept = order[is_last]
    return coo_array((entries.data[kept], (low[kept], high[kept])), rows.shape)


def _distinct(labels: Any, count: int) -> Ids:
    ids = as_ids(labels)
    distinct = len(np.unique(ids)) if isinstance(ids, np.ndarray) else ids.n_unique()
    if not len(ids) == distinct == count:
        raise InputError(f"{count:,} vertices need as many ids that differ as text, but have {distinct:,}")
    return ids


def _are_equal(one: Ids, other: Ids) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    return as_text(one).equals(as_text(other))


def _places(column_ids: Ids, row_ids: Ids) -> list[int]:
    """The column of each row's label."""
    place = {label: column for column, label in enumerate(as_text(column_ids))}
    for label in as_text(row_ids):
        if label not in place:
            cause = f"the row {label!r} has no column of that name"
            raise InputError(f"{cause}; if rows and columns are two kinds of vertex, give `bipartite=True`")
    return [place[label] for label in as_text(row_ids)]
