"""Rows of the local matrix cut into tiles, for pulling when the broadcasts do not fit in the CPU's cache.

A plain pull reads each edge's value from anywhere, so on a large graph without locality every edge costs a
line of main memory. Cache blocking reorders the edges so that it costs a fraction of one:

    partial  the combined value of up to PARTIAL_EDGES edges of one row. Most rows have only one
    band     consecutive partials, few enough to stay in the last-level cache
    block    consecutive columns, few enough to stay in the first-level cache
    tile     the edges from one block to one band

Going through a band's tiles reads the broadcasts once, in order, and writes at random only within the band.
What is left is a matrix with an edge for each partial, which the ordinary loops pull along.

Whether that pays is decided by counting lines of memory, never by timing, because tiles add a row's terms in
another order, and the same input must give the same bits.
"""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import CACHE_LINE, prefetch
from vertexflow.edges.csr import CSR
from vertexflow.system.shared_file import Array

PARTIAL_EDGES = 64  # `sum_roundings` allows for this many
LOOKAHEAD = 160  # edges: the loop prefetches the partial of the one this far on, so the array is padded

_SAMPLES = 4  # stretches of edges on which the cache is simulated
_EDGE_COST = 0.3  # of handling an edge in a tile, in lines of main memory
_LEAST_SHARE = 64  # edges a tile, on average: with fewer, the table of tiles is itself too large


class Tiling(NamedTuple):
    """The sizes that tiles are cut for. They are fixed, so that the bits do not depend on the machine."""

    cache_bytes: int = 16 * 2**20  # of the last level, for all workers together
    least_band_bytes: int = 2 * 2**20  # a machine with many cores has about this much for each
    block_bits: int = 11
    always: bool = False  # cut tiles even where they do not pay, as tests do on small graphs

    def is_outgrown_by(self, values: int, value_bytes: int) -> bool:
        return self.always or values * value_bytes > 1.25 * self.cache_bytes

    def band_bytes(self, workers: int) -> int:
        return max(self.cache_bytes // workers, self.least_band_bytes)


class Tiles(NamedTuple):
    """An edge is 32 bits: its partial's place in the band, and below that its column's place in the block."""

    offsets: Array  # by band, and within it by block: the tile's first edge, and then the end
    edges: Array
    weights: Array  # beside `edges`, or empty
    blocks: int
    block_bits: int
    band_height: int  # in partials
    rest: CSR  # by row of the local matrix: its partials


def cut_tiles(
    matrix: CSR, rows: range, columns: int, value_bytes: int, tiling: Tiling, workers: int
) -> Tiles | None:
    """The tiles of these rows, or None if a plain pull would be about as fast."""
    offsets, bits = matrix.offsets[rows.start : rows.stop + 1], tiling.block_bits
    senders, band_bytes = matrix.neighbors[offsets[0] : offsets[-1]], tiling.band_bytes(workers)
    if not len(senders) or not tiling.is_outgrown_by(columns, value_bytes):
        return None
    pull_cost = np.inf if tiling.always else _miss_rate(senders, value_bytes, band_bytes) * len(senders)
    if pull_cost < _EDGE_COST * len(senders):
        return None

    firsts = np.zeros(rows.stop + 1, np.uint32)  # by row: its first partial
    partials = _number_partials(offsets, firsts[rows.start :])
    bands = -(-partials // min(max(1, band_bytes // value_bytes), 1 << 32 - bits))
    height, blocks = -(-partials // bands), (columns >> bits) + 1
    if bands * blocks * _LEAST_SHARE > len(senders) and not tiling.always:
        return None

    # A counting sort. Counting two places ahead leaves the offsets in place once the cursors have moved.
    table = np.zeros(bands * blocks + 2, np.uint32)
    band_firsts = np.minimum(np.arange(bands + 1) * height, partials).astype(np.uint32)
    band_rows = firsts[rows.start :].searchsorted(band_firsts, "right") - 1
    band_edges = offsets[band_rows] + (band_firsts - firsts[rows.start + band_rows]) * PARTIAL_EDGES
    for band, (first, end) in enumerate(pairwise(band_edges)):
        _count(matrix.neighbors[first:end], bits, table[2 + band * blocks :])
    # A full tile reads its block once. An edge of a nearly empty one costs its own line and a prefetched one.
    streamed = np.minimum(table, (value_bytes << bits) // CACHE_LINE // 2).sum(dtype=np.int64) * 2
    if pull_cost < _EDGE_COST * len(senders) + streamed + 3 * partials * value_bytes / CACHE_LINE:
        return None

    np.cumsum(table, out=table)
    edges = np.zeros(len(senders) + LOOKAHEAD, np.uint32)
    weights = np.empty(len(senders) if len(matrix.weights) else 0)
    _place(offsets, matrix.neighbors, matrix.weights, height, blocks, bits, table[1:], edges, weights)
    rest = CSR(firsts, np.arange(partials, dtype=np.uint32), np.empty(0))
    return Tiles(table[:-1], edges, weights, blocks, bits, height, rest)


def _miss_rate(senders: Array, value_bytes: int, cache_bytes: int) -> float:
    """The share of a plain pull's reads that miss a simulated, direct-mapped cache."""
    line_bits = (CACHE_LINE // value_bytes).bit_length() - 1
    tags = np.zeros(1 << (cache_bytes // CACHE_LINE).bit_length() - 1, np.uint32)
    warming, counted, misses = 2 * len(tags), len(tags) // 2, 0
    for sample in range(_SAMPLES):
        first = len(senders) * (2 * sample + 1) // (2 * _SAMPLES)
        _misses(senders[max(0, first - warming) : first], line_bits, tags)
        misses += _misses(senders[first : first + counted], line_bits, tags)
    return misses / (_SAMPLES * counted)


@kernel
def _misses(senders: Array, line_bits: int, tags: Array) -> int:
    misses = 0
    for sender in senders:
        line = sender >> line_bits
        place = np.uint64(line & (len(tags) - 1))
        misses += tags[place] != line
        tags[place] = line
    return misses


@kernel
def _number_partials(offsets: Array, firsts: Array) -> int:
    partials = 0
    for row in range(len(offsets) - 1):
        partials += (int(offsets[row + 1]) - int(offsets[row]) + PARTIAL_EDGES - 1) // PARTIAL_EDGES
        firsts[row + 1] = partials
    return partials


@kernel
def _count(senders: Array, bits: int, counts: Array) -> None:
    for sender in senders:
        counts[np.uint64(sender >> bits)] += 1


@kernel
def _place(
    offsets: Array,
    senders: Array,
    weights: Array,
    height: int,
    blocks: int,
    bits: int,
    cursors: Array,
    tile_edges: Array,
    tile_weights: Array,
) -> None:
    partial = first_tile = 0
    for row in range(len(offsets) - 1):
        edge, row_end = np.int64(offsets[row]), np.int64(offsets[row + 1])
        while edge < row_end:
            end = min(edge + PARTIAL_EDGES, row_end)
            while edge < end:
                sender = np.int64(senders[np.uint64(edge)])
                tile = np.uint64(first_tile + (sender >> bits))
                at = cursors[tile]
                cursors[tile] = at + 1
                prefetch(tile_edges, at + CACHE_LINE // 4)
                tile_edges[at] = partial << bits | sender & ((1 << bits) - 1)
                if len(weights):
                    prefetch(tile_weights, at + CACHE_LINE // 8)
                    tile_weights[at] = weights[edge]
                edge += 1
            partial += 1
            if partial == height:
                partial, first_tile = 0, first_tile + blocks
