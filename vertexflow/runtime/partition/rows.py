"""Rows: edges grouped by one end (compressed sparse rows), and the ways to regroup them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.errors import InputError
from vertexflow.system.shared_file import Array, drop_pages

MAX_EDGES = 2**32 - 1


class Rows(NamedTuple):
    starts: Array  # uint32, one more than there are rows
    ends: Array  # uint32: each edge's other end
    weights: Array  # float64, and empty for an unweighted graph

    @classmethod
    def allocate(cls, rows: int, edges: int, weighted: bool) -> Rows:
        check_edge_count(edges)
        return cls(
            np.zeros(rows + 1, np.uint32), np.empty(edges, np.uint32), np.empty(edges if weighted else 0)
        )

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    def part(self, rows: slice) -> Rows:
        starts = self.starts[rows.start : rows.stop + 1]
        edges = slice(starts[0], starts[-1])
        return Rows(starts - starts[0], self.ends[edges], self.weights[edges])

    def transposed(self, columns: int, first_row: int = 0) -> Rows:
        """The same edges grouped by their other end, with rows numbered from `first_row`."""
        result = Rows.allocate(columns + 1, len(self.ends), len(self.weights) > 0)
        _transpose(*self, *result, first_row)
        return result._replace(starts=result.starts[:-1])

    def distinct(self, names: Array, first_row: int) -> Rows:
        """Without repeats, weights or edges to the row itself, each row in the order of `names[end]`.

        The ends of the result are those names.
        """
        rows = np.repeat(np.arange(len(self.starts) - 1, dtype=np.uint32), self.lengths)
        keys = (rows.astype(np.uint64) << 32 | names[self.ends].view(np.uint32))[
            self.ends != rows + first_row
        ]
        keys.sort()
        keys = keys[np.flatnonzero(np.diff(keys, prepend=~np.uint64(0)))]
        starts = np.searchsorted(keys, np.arange(len(self.starts), dtype=np.uint64) << 32)
        return Rows(starts.astype(np.uint32), keys.astype(np.uint32), np.empty(0))


def check_edge_count(edges: int) -> None:
    if edges > MAX_EDGES:
        raise InputError(
            f"A worker would hold {edges:,} edges, past the limit of {MAX_EDGES:,}: use more workers"
        )


def pieces(starts: Array, edges: int, *stored: Array | None) -> Iterator[tuple[slice, slice]]:
    """Runs of rows, with about this many edges each, and those edges.

    Arrays of `stored` that lie on disk give their memory back between runs, so a pass holds little of them.
    """
    cuts = starts.searchsorted(np.arange(edges, int(starts[-1]), edges, dtype=starts.dtype)).tolist()
    drop_pages(*stored)
    for first, end in pairwise([0, *cuts, len(starts) - 1]):
        yield slice(first, end), slice(starts.item(first), starts.item(end))
        drop_pages(*stored)


def or_empty(weights: Array | None) -> Array:
    """Kernels take an empty array for absent weights, so that one compiled version serves both."""
    return np.empty(0) if weights is None else weights


def joined(parts: Sequence[Rows]) -> Rows:
    """Row by row, the edges of every part in turn."""
    if len(parts) == 1:
        return parts[0]
    edges = sum(len(part.ends) for part in parts)
    result = Rows.allocate(len(parts[0].starts) - 1, edges, any(len(part.weights) for part in parts))
    for part in parts:
        result.starts[:] += part.starts
    cursors = result.starts.copy()
    for part in parts:
        _append(*part, cursors, result.ends, result.weights)
    return result


@kernel
def _transpose(
    starts: Array,
    ends: Array,
    weights: Array,
    new_starts: Array,
    new_ends: Array,
    new_weights: Array,
    first_row: int,
) -> None:
    # Counting two places ahead leaves the finished starts in place once the cursors have moved.
    cursors, counts = new_starts[1:], new_starts[2:]
    for end in ends:
        counts[end] += 1
    for column in range(1, len(new_starts)):
        new_starts[column] += new_starts[column - 1]
    for row in range(len(starts) - 1):
        for edge in range(starts[row], starts[row + 1]):
            at = cursors[ends[edge]]
            cursors[ends[edge]] += 1
            new_ends[at] = first_row + row
            if len(weights):
                new_weights[at] = weights[edge]


@kernel
def _append(
    starts: Array, ends: Array, weights: Array, cursors: Array, new_ends: Array, new_weights: Array
) -> None:
    for row in range(len(starts) - 1):
        at = np.int64(cursors[row])
        for edge in range(starts[row], starts[row + 1]):
            new_ends[at] = ends[edge]
            if len(weights):
                new_weights[at] = weights[edge]
            at += 1
        cursors[row] = at
