"""Compressed sparse rows (CSR): edges grouped by one end, and the ways to regroup them.

A Graph holds its in-edges in this form, and so does every matrix that a worker builds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.errors import InputError
from vertexflow.system.shared_file import Array, drop_pages

MAX_EDGES = 2**32 - 1


class CSR(NamedTuple):
    """The edges of row `v` lie at `offsets[v]:offsets[v + 1]` of `neighbors` and `weights`."""

    offsets: Array  # one more than there are rows: int64 for a whole graph, uint32 on a worker
    neighbors: Array  # uint32: each edge's other end
    weights: Array  # float64; empty without weights, so that one compiled kernel serves both cases

    @classmethod
    def allocate(cls, rows: int, edges: int, weighted: bool) -> CSR:
        """Room for a worker's rows, with offsets of zero."""
        check_edge_count(edges)
        return cls(
            np.zeros(rows + 1, np.uint32), np.empty(edges, np.uint32), np.empty(edges if weighted else 0)
        )

    @property
    def lengths(self) -> Array:
        return np.diff(self.offsets)

    def part(self, rows: slice) -> CSR:
        offsets = self.offsets[rows.start : rows.stop + 1]
        edges = slice(offsets[0], offsets[-1])
        return CSR(offsets - offsets[0], self.neighbors[edges], self.weights[edges])

    def transposed(self, columns: int, first_row: int = 0) -> CSR:
        """The same edges grouped by their other end, with rows numbered from `first_row`."""
        result = CSR.allocate(columns + 1, len(self.neighbors), len(self.weights) > 0)
        _transpose(*self, *result, first_row)
        return result._replace(offsets=result.offsets[:-1])

    def distinct(self, names: Array, first_row: int) -> CSR:
        """Without repeats, weights or edges to the row itself, each row in the order of `names[neighbor]`.

        The neighbors of the result are those names.
        """
        rows = np.repeat(np.arange(len(self.offsets) - 1, dtype=np.uint32), self.lengths)
        keys = (rows.astype(np.uint64) << 32 | names[self.neighbors].view(np.uint32))[
            self.neighbors != rows + first_row
        ]
        keys.sort()
        keys = keys[np.flatnonzero(np.diff(keys, prepend=~np.uint64(0)))]
        offsets = np.searchsorted(keys, np.arange(len(self.offsets), dtype=np.uint64) << 32)
        return CSR(offsets.astype(np.uint32), keys.astype(np.uint32), np.empty(0))


def check_edge_count(edges: int) -> None:
    if edges > MAX_EDGES:
        raise InputError(
            f"A worker would hold {edges:,} edges, past the limit of {MAX_EDGES:,}: use more workers"
        )


def pieces(offsets: Array, edges: int, *stored: Array | None) -> Iterator[tuple[slice, slice]]:
    """Runs of rows, with about this many edges each, and those edges.

    Arrays of `stored` that lie on disk give their memory back between runs, so a pass holds little of them.
    """
    cuts = offsets.searchsorted(np.arange(edges, int(offsets[-1]), edges, dtype=offsets.dtype)).tolist()
    drop_pages(*stored)
    for first, end in pairwise([0, *cuts, len(offsets) - 1]):
        yield slice(first, end), slice(offsets.item(first), offsets.item(end))
        drop_pages(*stored)


def or_empty(weights: Array | None) -> Array:
    """Weights that may be absent, as a CSR holds them."""
    return np.empty(0) if weights is None else weights


def joined(parts: Sequence[CSR]) -> CSR:
    """Row by row, the edges of every part in turn."""
    if len(parts) == 1:
        return parts[0]
    edges = sum(len(part.neighbors) for part in parts)
    result = CSR.allocate(len(parts[0].offsets) - 1, edges, any(len(part.weights) for part in parts))
    for part in parts:
        result.offsets[:] += part.offsets
    cursors = result.offsets.copy()
    for part in parts:
        _append(*part, cursors, result.neighbors, result.weights)
    return result


@kernel
def _transpose(
    offsets: Array,
    neighbors: Array,
    weights: Array,
    new_offsets: Array,
    new_neighbors: Array,
    new_weights: Array,
    first_row: int,
) -> None:
    # Counting two places ahead leaves the finished offsets in place once the cursors have moved.
    cursors, counts = new_offsets[1:], new_offsets[2:]
    for neighbor in neighbors:
        counts[neighbor] += 1
    for column in range(1, len(new_offsets)):
        new_offsets[column] += new_offsets[column - 1]
    for row in range(len(offsets) - 1):
        for edge in range(offsets[row], offsets[row + 1]):
            at = cursors[neighbors[edge]]
            cursors[neighbors[edge]] += 1
            new_neighbors[at] = first_row + row
            if len(weights):
                new_weights[at] = weights[edge]


@kernel
def _append(
    offsets: Array, neighbors: Array, weights: Array, cursors: Array, new_neighbors: Array, new_weights: Array
) -> None:
    for row in range(len(offsets) - 1):
        at = np.int64(cursors[row])
        for edge in range(offsets[row], offsets[row + 1]):
            new_neighbors[at] = neighbors[edge]
            if len(weights):
                new_weights[at] = weights[edge]
            at += 1
        cursors[row] = at
