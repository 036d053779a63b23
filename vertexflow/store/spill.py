"""A GraphBuilder whose edges wait on disk. It gives the same rows, in the same order, as the one in memory.

Coded edges are appended to files as they stream in, and under MPI then go to the homes of their targets. They
are dealt into buckets of neighbouring targets, each small enough to be grouped in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from vertexflow.edges.builder import Repeats, without_repeats
from vertexflow.edges.csr import CSR, count_into
from vertexflow.edges.data import EdgeData
from vertexflow.edges.grouping import count_self_loops, group_by_target, group_with_columns, sum_by_source
from vertexflow.graph import Graph
from vertexflow.io.summary import LoadFacts
from vertexflow.peers import Peers
from vertexflow.store.budget import Budget
from vertexflow.store.disk_array import DiskArray
from vertexflow.store.homes import Homes, Parcel, delivered
from vertexflow.store.numbering import SharedBuilder
from vertexflow.system.machine import trim_memory
from vertexflow.system.shared_file import Array, drop_pages

_CELL_BITS = 16  # targets are counted in 2**16 cells or fewer, and a bucket is a run of cells

Arcs = list[Array]  # sources, targets, any weights and any edge data, with an undirected edge both ways


class SpillingBuilder(SharedBuilder):
    def __init__(self, folder: Path, budget: Budget, peers: Peers) -> None:
        self._budget = budget
        super().__init__(folder, peers)

    def graph(self, directed: bool, repeats: Repeats, drop_self_loops: bool, facts: LoadFacts) -> Graph:
        """This rank's home as a Graph, whose sources are indices in the whole one.

        Its edges are mapped from the disk and its counts known, so that none need loading.
        """
        peers, ids = self._peers, self._codes_to_indices()
        trim_memory()
        self._budget.check_vertices(len(ids))
        homes = Homes(peers, peers.total(len(ids)))
        if (weighted := any(peers.gather(self.weighted))) and not self._weights:
            self._weights = self._new_column(np.float64)
        self._data.agree(peers)
        categories = self._data.sort_labels()
        data = {name: self._new_column(column.whole.dtype) for name, column in self._data.columns.items()}
        sources, weights = self._new_column(np.uint32), self._new_column(np.float64)
        offsets, loops = np.zeros(len(ids) + 1, np.int64), 0
        for first, rows, values in self._grouped(homes, directed, drop_self_loops):
            for column in data.values():
                column.append(values.pop(0))
            rows = without_repeats(rows, repeats)
            weights.append(rows.weights)
            sources.append(rows.neighbors)
            offsets[first : first + len(rows.offsets)] = offsets[first] + rows.offsets
            rows.neighbors[:] -= np.uint32(homes.own.start + first)
            loops += count_self_loops(rows)
            del rows
        trim_memory()
        facts.self_loops_dropped = peers.total(self.self_loops_dropped)

        rows = CSR(offsets, sources.mapped(), weights.mapped() if weighted else np.empty(0))
        mapped = {name: column.mapped() for name, column in data.items()}
        graph = Graph(ids, rows, directed, weighted, facts, EdgeData(mapped, categories))
        graph.num_self_loops = loops
        if directed:
            graph.out_degree = np.zeros(len(ids), np.uint32)
            for _, _, places in homes.visits(sources.pieces()):
                count_into(places, graph.out_degree)
        if weighted:
            leaving = self._sent_home(lambda: _pieces([sources, weights]), 0, [sources, weights], homes)
            graph.out_weight = sum_by_source(((a, b) for a, b in leaving()), len(ids))
        return graph

    def _arcs(self, columns: list[DiskArray], directed: bool, drop_self_loops: bool) -> Iterator[Arcs]:
        self.self_loops_dropped = 0
        for sources, targets, *values in _pieces(columns):
            arcs, distinct = [sources, targets, *values], sources != targets
            if drop_self_loops:
                self.self_loops_dropped += len(distinct) - int(np.count_nonzero(distinct))
            if not directed:
                kept = np.stack([distinct | (not drop_self_loops), distinct], axis=1)
                back = [targets, sources, *values]
                yield [np.stack(both, axis=1)[kept] for both in zip(arcs, back, strict=True)]
            else:
                yield [column[distinct] for column in arcs] if drop_self_loops else arcs

    def _sent_home(
        self, arcs: Callable[[], Iterator[Arcs]], end: int, like: list[DiskArray], homes: Homes
    ) -> Callable[[], Iterator[Arcs]]:
        """The arcs whose column `end` has its home on this rank. It then holds places in the home."""
        if self._peers.count == 1:
            return arcs

        def parcels() -> Iterator[Parcel]:
            for columns in arcs():
                ranks, columns[end] = homes.split(columns[end])
                yield ranks, columns

        files = delivered(parcels, [column.whole.dtype for column in like], self._peers, self._folder)
        return lambda: _pieces(files)

    def _grouped(
        self, homes: Homes, directed: bool, drop_self_loops: bool
    ) -> Iterator[tuple[int, CSR, list[Array]]]:
        """Each bucket's first vertex, its rows, and their edge data."""
        held: Any = self._sources, self._targets, self._weights, *self._data.columns.values()
        columns, weighted, vertices = list(filter(None, held)), self.weighted, len(homes.own)
        kinds = [column.whole.dtype for column in columns]
        arcs = self._sent_home(partial(self._arcs, columns, directed, drop_self_loops), 1, columns, homes)
        del self._sources, self._targets, self._weights, self._data, held, columns

        shift = max(0, vertices.bit_length() - _CELL_BITS)
        counts = np.zeros((vertices - 1 >> shift) + 1, np.int64)
        for _, targets, *_ in arcs():
            counts += np.bincount(targets >> shift, minlength=len(counts))
        bucket_edges = self._budget.bucket_edges(
            vertices, int(counts.sum()), weighted, len(kinds) - 2 - weighted
        )
        buckets = np.cumsum(counts + (2 << shift)) // bucket_edges
        _, first_cells, bucket_of = np.unique(buckets, return_index=True, return_inverse=True)
        bounds = np.concatenate([[0], np.cumsum(counts)])[[*first_cells, len(counts)]]

        dealt = self._dealt(arcs(), kinds, bucket_of.astype(np.uint32), shift, bounds)
        arcs = targets = _ = None  # type: ignore[assignment]  # frees the disk
        trim_memory()
        firsts = [*(first_cells << shift).tolist(), vertices]
        for (first, end), edges in zip(pairwise(firsts), pairwise(bounds), strict=True):
            yield first, *_group(first, end, [column[slice(*edges)] for column in dealt], weighted)

    def _dealt(
        self, arcs: Iterator[Arcs], kinds: list[Any], bucket_of: Array, shift: int, bounds: Array
    ) -> Arcs:
        """All the arcs in order of bucket, and otherwise as they came."""

        def in_order(piece: Arcs) -> tuple[Array, Arcs]:
            numbers, buckets = np.arange(len(piece[0]), dtype=np.uint32), bucket_of.take(piece[1] >> shift)
            ends, order, _ = group_by_target(len(bounds) - 1, numbers, buckets, None, False, True)
            return ends, [column.take(order) for column in piece]

        files, cursors = [self._new_column(kind) for kind in kinds], bounds[:-1].copy()
        for ends, piece in map(in_order, arcs):
            for bucket in np.flatnonzero(np.diff(ends)):
                for file, column in zip(files, piece, strict=True):
                    file.write(int(cursors[bucket]), column[ends[bucket] : ends[bucket + 1]])
            cursors += np.diff(ends)
        return [file.mapped() for file in files]


def _pieces(columns: list[DiskArray]) -> Iterator[Arcs]:
    return map(list, zip(*(column.pieces() for column in columns), strict=True))


def _group(first: int, end: int, arcs: Arcs, weighted: bool) -> tuple[CSR, list[Array]]:
    sources, targets, *data = arcs
    weights = data.pop(0) if weighted else None
    grouped = group_with_columns(end - first, sources, targets - np.uint32(first), weights, data, False, True)
    drop_pages(*arcs)
    return grouped
