"""Compressed sparse rows (CSR): edges grouped by one end, and the ways to regroup them.

A Graph holds its in-edges in this form, and so does every matrix that a worker builds.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead, prefetch
from vertexflow.errors import InputError
from vertexflow.system.shared_file import Array, drop_pages
from vertexflow.system.threads import in_threads, spans

MAX_EDGES = 2**32 - 1
_SORTED_EDGES = 2**15  # at a time: their keys fit in the CPU's cache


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

    def transposed(
        self, columns: int, first_row: int = 0, *, threaded: bool = False, behind: CSR | None = None
    ) -> CSR:
        """The same edges grouped by their other end, with rows numbered from `first_row`.

        It is a stable counting sort, so threads change nothing. The result is `joined([behind, transposed])`
        if `behind` is given.
        """
        parts = row_spans(self.offsets, threaded, least=columns // 2)
        cursors = np.zeros((len(parts), columns), np.uint32)
        first = behind or CSR.allocate(0, 0, False)
        result = CSR.allocate(columns, len(self.neighbors) + len(first.neighbors), len(self.weights) > 0)

        def count(part: int) -> None:
            rows = parts[part]
            count_into(self.neighbors[self.offsets[rows.start] : self.offsets[rows.stop]], cursors[part])

        def place(part: int) -> None:
            rows = parts[part]
            if behind:
                _append(rows.start, rows.stop, *behind, result.offsets, *result[1:])
            _place(rows.start, rows.stop, *self, cursors[part], *result[1:], first_row)

        in_threads(count, range(len(parts)))
        _counts_to_cursors(cursors, first.offsets, result.offsets)
        in_threads(place, range(len(parts)))
        return result

    def distinct(self, names: Array, numbers: Array, first_row: int, *, threaded: bool = False) -> CSR:
        """Without repeats, weights or edges to the row itself, each row in the order of `names[neighbor]`.

        `numbers` is the inverse of `names`, and the rows are numbered from `first_row`.
        """
        lengths = np.zeros(len(self.offsets), np.uint32)

        def of_rows(span: slice) -> list[Array]:
            part, found = self.part(span), []
            for rows, edges in pieces(part.offsets, _SORTED_EDGES):
                keys, kept = (np.empty(edges.stop - edges.start, kind) for kind in (np.uint64, np.uint32))
                _name_edges(rows.start, rows.stop, part.offsets, part.neighbors, names, keys)
                keys.sort()
                count = _keep_distinct(keys, numbers, first_row + span.start, kept, lengths[span.start + 1 :])
                found.append(kept[:count])
            return found

        found = in_threads(of_rows, row_spans(self.offsets, threaded))
        neighbors = np.concatenate([piece for part in found for piece in part])
        return CSR(np.cumsum(lengths, dtype=np.uint32), neighbors, np.empty(0))


def row_spans(offsets: Array, threaded: bool, least: int = 0) -> list[slice]:
    """The rows cut into a run for each thread, each of at least about `least` edges."""
    firsts = [span.start for span in spans(int(offsets[-1]), least)] if threaded else [0]
    cuts = offsets.searchsorted(np.array(firsts, offsets.dtype)).tolist()
    return [slice(*ends) for ends in pairwise([*cuts, len(offsets) - 1])]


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
    rows, edges = len(parts[0].offsets) - 1, sum(len(part.neighbors) for part in parts)
    result = CSR.allocate(rows, edges, any(len(part.weights) for part in parts))
    for part in parts:
        result.offsets[:] += part.offsets
    cursors = result.offsets.copy()
    for part in parts:
        _append(0, rows, *part, cursors, result.neighbors, result.weights)
        cursors[:-1] += part.lengths
    return result


@kernel
def count_into(keys: Array, counts: Array) -> None:
    """Add 1 to `counts` for each key."""
    for at in range(len(keys)):
        counts[fetch_ahead(counts, keys, at)] += 1


def fetch_place(neighbors: Array, weights: Array, cursors: Array, rows: Array, at: int) -> Any:
    """`rows[at]`, for a kernel that places edges at their rows' cursors.

    For later edges it prefetches the cursor and then, nearer, the place that it points to.
    """
    place = cursors[rows[np.uint64(min(at + 96, len(rows) - 1))]]
    prefetch(neighbors, place)
    if len(weights):
        prefetch(weights, place)
    return fetch_ahead(cursors, rows, at)


@kernel
def _counts_to_cursors(cursors: Array, first_offsets: Array, offsets: Array) -> None:
    total = 0
    for row in range(cursors.shape[1]):
        offsets[row] = total
        if len(first_offsets) > 1:
            total += first_offsets[row + 1] - first_offsets[row]
        for part in range(cursors.shape[0]):
            cursors[part, row], total = total, total + cursors[part, row]
    offsets[cursors.shape[1]] = total


@kernel
def _place(
    first: int,
    end: int,
    offsets: Array,
    neighbors: Array,
    weights: Array,
    cursors: Array,
    new_neighbors: Array,
    new_weights: Array,
    first_row: int,
) -> None:
    for row in range(first, end):
        for edge in range(offsets[row], offsets[row + 1]):
            column = fetch_place(new_neighbors, new_weights, cursors, neighbors, edge)
            at = cursors[column]
            cursors[column] = at + 1
            new_neighbors[at] = first_row + row
            if len(weights):
                new_weights[at] = weights[np.uint64(edge)]


@kernel
def _append(
    first: int,
    end: int,
    offsets: Array,
    neighbors: Array,
    weights: Array,
    places: Array,
    new_neighbors: Array,
    new_weights: Array,
) -> None:
    for row in range(first, end):
        shift = np.int64(places[row]) - np.int64(offsets[row])
        for edge in range(offsets[row], offsets[row + 1]):
            new_neighbors[np.uint64(edge + shift)] = neighbors[np.uint64(edge)]
            if len(weights):
                new_weights[np.uint64(edge + shift)] = weights[np.uint64(edge)]


@kernel
def _name_edges(first: int, end: int, offsets: Array, neighbors: Array, names: Array, keys: Array) -> None:
    """Give each edge a key: its row, and then its neighbor's name."""
    for row in range(first, end):
        for edge in range(offsets[row], offsets[row + 1]):
            keys[np.uint64(edge - offsets[first])] = row << 32 | names[fetch_ahead(names, neighbors, edge)]


@kernel
def _keep_distinct(keys: Array, numbers: Array, first_row: int, kept: Array, lengths: Array) -> int:
    count, last = 0, np.int64(-1)
    for at in range(len(keys)):
        prefetch(numbers, int(np.uint32(keys[np.uint64(min(at + 64, len(keys) - 1))])))
        key = np.int64(keys[at])
        kept[np.uint64(count)] = neighbor = numbers[np.uint32(key)]
        is_kept = (key != last) & (neighbor != first_row + (key >> 32))
        lengths[np.uint64(key >> 32)] += is_kept
        count, last = count + is_kept, key
    return count
