"""Edges grouped by target with a counting sort. It is stable, so the number of threads changes nothing."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead, prefetch
from vertexflow.edges.csr import CSR, count_into, fetch_place, or_empty
from vertexflow.errors import InputError
from vertexflow.system.threads import in_threads, spans

Indices: TypeAlias = NDArray[np.uint32]
Offsets: TypeAlias = NDArray[np.int64]
Cursors: TypeAlias = NDArray[Any]
Weights: TypeAlias = NDArray[np.float64]

_LEAST_SLOTS = 1 << 12  # of the table that finds a row's repeats. So many stay in the nearest cache


def group_by_target(
    vertices: int, sources: Indices, targets: Indices, weights: Weights | None, both_ways: bool, loops: bool
) -> CSR:
    """Each thread counts, then places, its own span of the edges."""
    parts = spans(len(sources), least=vertices // 2)
    cursors = np.zeros((len(parts), vertices), np.uint32 if len(sources) < 2**31 else np.int64)
    given = or_empty(weights)

    def count(part: int) -> None:
        _count_edges(sources[parts[part]], targets[parts[part]], both_ways, loops, cursors[part])

    def place(part: int) -> None:
        edges = sources[parts[part]], targets[parts[part]], given[parts[part]]
        _place_edges(*edges, both_ways, loops, cursors[part], in_sources, in_weights)

    in_threads(count, range(len(parts)))
    offsets = np.empty(vertices + 1, np.int64)
    _counts_to_cursors(cursors, offsets)
    in_sources = np.empty(offsets[-1], np.uint32)
    in_weights = np.empty(0 if weights is None else offsets[-1])
    in_threads(place, range(len(parts)))
    return CSR(offsets, in_sources, in_weights)


def group_with_columns(
    vertices: int,
    sources: Indices,
    targets: Indices,
    weights: Weights | None,
    columns: list[NDArray[Any]],
    both_ways: bool,
    loops: bool,
) -> tuple[CSR, list[NDArray[Any]]]:
    """As `group_by_target`, with more columns. Each edge carries its number in place of its weight."""
    if not columns:
        return group_by_target(vertices, sources, targets, weights, both_ways, loops), []
    rows = group_by_target(vertices, sources, targets, np.arange(float(len(sources))), both_ways, loops)
    order = rows.weights.astype(np.int64)
    rows = rows._replace(weights=np.empty(0) if weights is None else weights.take(order))
    return rows, [column.take(order) for column in columns]


def merge_repeats(rows: CSR) -> CSR:
    """Keep the first of each repeated link, in the rows of some or all vertices. Their arrays are reused."""
    offsets, sources, _ = rows
    cuts = [
        *np.searchsorted(offsets, [span.start for span in spans(len(sources))]).tolist(),
        len(offsets) - 1,
    ]
    parts = [(first, last, int(offsets[first]), int(offsets[last])) for first, last in pairwise(cuts)]
    if all(in_threads(lambda part: _rows_ascend(offsets, sources, *part[:2]), parts)):
        return rows  # as they do when the input is sorted and has no repeats
    merged = np.zeros_like(offsets)

    def merge(part: tuple[int, int, int, int]) -> int:
        return _merge_rows(offsets, sources, np.empty(0), part[0], part[1], _table_for(offsets), merged)

    kept = 0
    for (first, last, start, _stop), end in zip(parts, in_threads(merge, parts), strict=True):
        if start > kept:
            sources[kept : kept + end - start] = sources[start:end]
            merged[first + 1 : last + 1] -= start - kept
        kept += end - start
    return CSR(merged, sources[:kept].copy() if kept < len(sources) * 0.75 else sources[:kept], np.empty(0))


def sum_repeats(rows: CSR) -> CSR:
    """Make the repeats of each link one edge, with the sum of their weights. The arrays are reused."""
    offsets, sources, weights = rows
    if _rows_ascend(offsets, sources, 0, len(offsets) - 1):
        return rows
    summed = np.zeros_like(offsets)
    _merge_rows(offsets, sources, weights, 0, len(offsets) - 1, _table_for(offsets), summed)
    if weights.max() == np.inf:
        raise InputError("repeated entries add up to more than a float holds; scale them down")
    return CSR(summed, sources[: summed[-1]], weights[: summed[-1]])


def count_sources(rows: CSR) -> Indices:
    """How many edges leave each vertex."""
    vertices = len(rows.offsets) - 1

    def count(span: slice) -> Indices:
        counts = np.zeros(vertices, np.uint32)
        count_into(rows.neighbors[span], counts)
        return counts

    total, *others = in_threads(count, spans(len(rows.neighbors), least=vertices // 2))
    for counts in others:
        total += counts
    return total


def sum_by_source(pieces: Iterable[tuple[Indices, Weights]], vertices: int) -> Weights:
    """Each vertex's out-weight, with the rounding errors added back."""
    sums = np.zeros((vertices, 2))
    for sources, weights in pieces:
        _add_compensated(sources, weights, sums)
    if sums[:, 0].max(initial=0) == np.inf:
        raise InputError(
            "the weights that leave one vertex add up to more than a float holds; scale them down"
        )
    return sums[:, 0] + sums[:, 1]


def count_self_loops(rows: CSR) -> int:
    def count(span: slice) -> int:
        return _count_self_loops(rows.offsets, rows.neighbors, span.start, span.stop)

    return sum(in_threads(count, spans(len(rows.offsets) - 1)))


def _table_for(offsets: Offsets) -> Offsets:
    """Room for `_merge_rows` to hash the longest row."""
    return np.zeros(max(_LEAST_SLOTS, 8 * _longest_row(offsets)), np.int64)


@kernel
def _longest_row(offsets: Offsets) -> int:
    longest = 0
    for vertex in range(len(offsets) - 1):
        longest = max(longest, offsets[vertex + 1] - offsets[vertex])
    return longest


@kernel
def _count_edges(sources: Indices, targets: Indices, both_ways: bool, loops: bool, counts: Cursors) -> None:
    for i in range(len(sources)):
        target = fetch_ahead(counts, targets, i)
        if loops or sources[i] != target:
            counts[target] += 1
        if both_ways and sources[i] != target:
            counts[fetch_ahead(counts, sources, i)] += 1


@kernel
def _counts_to_cursors(cursors: Cursors, offsets: Offsets) -> None:
    total = 0
    for vertex in range(cursors.shape[1]):
        offsets[vertex] = total
        for part in range(cursors.shape[0]):
            cursors[part, vertex], total = total, total + cursors[part, vertex]
    offsets[cursors.shape[1]] = total


@kernel
def _place_edges(
    sources: Indices,
    targets: Indices,
    weights: Weights,
    both_ways: bool,
    loops: bool,
    cursors: Cursors,
    in_sources: Indices,
    in_weights: Weights,
) -> None:
    for i in range(len(sources)):
        source, target = sources[i], fetch_place(in_sources, in_weights, cursors, targets, i)
        prefetch(sources, i + 1024)
        if loops or source != target:
            place = np.uint64(cursors[target])
            cursors[target] += 1
            in_sources[place] = source
            if len(weights):
                in_weights[place] = weights[i]
        if both_ways and source != target:
            fetch_place(in_sources, in_weights, cursors, sources, i)
            place = np.uint64(cursors[source])
            cursors[source] += 1
            in_sources[place] = target
            if len(weights):
                in_weights[place] = weights[i]


@kernel
def _rows_ascend(offsets: Offsets, sources: Indices, first: int, last: int) -> int:
    """Whether each row's sources strictly ascend, so that none repeats.

    It counts every descent in the array, and takes away those at the start of a row, which avoids branches.
    """
    start, end, falls = offsets[first], offsets[last], 0
    if end - start < 2:
        return True
    for edge in range(start + 1, end):
        falls += sources[np.uint64(edge)] <= sources[np.uint64(edge - 1)]
    for vertex in range(np.uint64(first), np.uint64(last)):
        here, after = offsets[vertex], offsets[vertex + np.uint64(1)]
        opening = np.uint64(min(max(here, start + 1), end - 1))
        starts_row = (start < here) & (here < after)
        falls -= starts_row & (sources[opening] <= sources[opening - np.uint64(1)])
    return falls == 0


@kernel
def _merge_rows(
    offsets: Offsets,
    sources: Indices,
    weights: Weights,
    first: int,
    last: int,
    table: Offsets,
    merged: Offsets,
) -> int:
    """A slot holds the place after a kept edge. Earlier rows' slots count as free, so none is cleared."""
    end = offsets[first]
    for vertex in range(first, last):
        start, slots = end, np.uint64(max(_LEAST_SLOTS, 8 * (offsets[vertex + 1] - offsets[vertex])))
        slots = min(slots, np.uint64(2**32))
        for edge in range(np.uint64(offsets[vertex]), np.uint64(offsets[vertex + 1])):
            source = sources[edge]
            slot = np.uint64(np.uint32(source * np.uint32(0x9E3779B1))) * slots >> np.uint64(32)
            while table[slot] > start and sources[np.uint64(table[slot] - 1)] != source:
                slot = (slot + np.uint64(1)) % slots
            if table[slot] <= start:
                sources[np.uint64(end)] = source
                if len(weights):
                    weights[np.uint64(end)] = weights[edge]
                end += 1
                table[slot] = end
            elif len(weights):
                weights[np.uint64(table[slot] - 1)] += weights[edge]
        merged[vertex + 1] = end
    return int(end)


@kernel
def _add_compensated(sources: Indices, weights: Weights, sums: Weights) -> None:
    for i in range(len(sources)):
        prefetch(sums, 2 * sources[np.uint64(min(i + 64, len(sources) - 1))])
        before, weight = sums[sources[i], 0], weights[i]
        after = before + weight
        sums[sources[i], 0] = after
        sums[sources[i], 1] += (max(before, weight) - after) + min(before, weight)


@kernel
def _count_self_loops(offsets: Offsets, sources: Indices, first: int, last: int) -> int:
    loops = 0
    for vertex in range(first, last):
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            loops += sources[np.uint64(edge)] == vertex
    return loops
