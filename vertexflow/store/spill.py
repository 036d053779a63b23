"""A GraphBuilder whose edges wait on disk. It gives the same rows, in the same order, as the one in memory.

Coded edges are appended to files as they stream in. They are then dealt into buckets of neighbouring targets,
each small enough to be grouped in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from vertexflow.edges.builder import GraphBuilder, Repeats, without_repeats
from vertexflow.edges.csr import CSR
from vertexflow.edges.data import EdgeData
from vertexflow.edges.grouping import count_self_loops, group_by_target, group_with_columns, sum_by_source
from vertexflow.edges.growing_array import GrowingArray
from vertexflow.graph import Graph
from vertexflow.io.summary import LoadFacts
from vertexflow.store.budget import Budget
from vertexflow.store.disk_array import DiskArray
from vertexflow.system.shared_file import Array, drop_pages

_CELL_BITS = 16  # targets are counted in 2**16 cells or fewer, and a bucket is a run of cells

Arcs = list[Array]  # sources, targets, any weights and any edge data, with an undirected edge both ways


class SpillingBuilder(GraphBuilder):
    def __init__(self, folder: Path, budget: Budget) -> None:
        self._folder, self._budget = folder, budget
        super().__init__()

    def graph(self, directed: bool, repeats: Repeats, drop_self_loops: bool, facts: LoadFacts) -> Graph:
        """The Graph, with its edges mapped from the disk and its counts known, so that none need loading."""
        ids = self._codes_to_indices()
        self._budget.check_vertices(len(ids))
        weighted = self.weighted
        sources, weights = self._new_column(np.uint32), self._new_column(np.float64)
        offsets, loops = np.zeros(len(ids) + 1, np.int64), 0
        categories = self._data.sort_labels()
        data = {name: self._new_column(column.whole.dtype) for name, column in self._data.columns.items()}
        for first, rows, values in self._grouped(
            len(ids), lambda: self._arcs(directed, drop_self_loops, facts)
        ):
            for column in data.values():
                column.append(values.pop(0))
            rows = without_repeats(rows, len(ids), repeats)
            weights.append(rows.weights)
            sources.append(rows.neighbors)
            offsets[first : first + len(rows.offsets)] = offsets[first] + rows.offsets
            rows.neighbors[:] -= np.uint32(first)
            loops += count_self_loops(rows)
            del rows

        rows = CSR(offsets, sources.mapped(), weights.mapped() if weighted else np.empty(0))
        mapped = {name: column.mapped() for name, column in data.items()}
        graph = Graph(ids, rows, directed, weighted, facts, EdgeData(mapped, categories))
        graph.num_self_loops, graph.out_degree = loops, np.zeros(len(ids), np.uint32)
        for piece in sources.pieces():
            np.add.at(graph.out_degree, piece, np.uint32(1))
        if weighted:
            graph.out_weight = sum_by_source(zip(sources.pieces(), weights.pieces(), strict=True), len(ids))
        return graph

    def _new_column(self, dtype: DTypeLike) -> DiskArray:
        return DiskArray(dtype, self._folder)

    def _edge_columns(self) -> list[GrowingArray]:
        columns = self._sources, self._targets, self._weights, *self._data.columns.values()
        return [column for column in columns if column]

    def _arcs(self, directed: bool, drop_self_loops: bool, facts: LoadFacts) -> Iterator[Arcs]:
        facts.self_loops_dropped = 0
        columns = [column.pieces() for column in self._edge_columns()]
        for sources, targets, *values in zip(*columns, strict=True):
            arcs, distinct = [sources, targets, *values], sources != targets
            if drop_self_loops:
                facts.self_loops_dropped += len(distinct) - int(np.count_nonzero(distinct))
            if not directed:
                kept = np.stack([distinct | (not drop_self_loops), distinct], axis=1)
                back = [targets, sources, *values]
                yield [np.stack(both, axis=1)[kept] for both in zip(arcs, back, strict=True)]
            else:
                yield [column[distinct] for column in arcs] if drop_self_loops else arcs

    def _grouped(
        self, vertices: int, arcs: Callable[[], Iterator[Arcs]]
    ) -> Iterator[tuple[int, CSR, list[Array]]]:
        """Each bucket's first vertex, its rows, and their edge data."""
        shift = max(0, vertices.bit_length() - _CELL_BITS)
        counts = np.zeros((vertices - 1 >> shift) + 1, np.int64)
        for _, targets, *_ in arcs():
            counts += np.bincount(targets >> shift, minlength=len(counts))
        weighted = self._weights is not None
        bucket_edges = self._budget.bucket_edges(vertices, weighted, len(self._data.columns))
        buckets = np.cumsum(counts + (2 << shift)) // bucket_edges
        _, first_cells, bucket_of = np.unique(buckets, return_index=True, return_inverse=True)
        bounds = np.concatenate([[0], np.cumsum(counts)])[[*first_cells, len(counts)]]

        dealt = self._dealt(arcs(), bucket_of.astype(np.uint32), shift, bounds)
        del self._sources, self._targets, self._weights, self._data  # frees the disk
        firsts = [*(first_cells << shift).tolist(), vertices]
        for (first, end), edges in zip(pairwise(firsts), pairwise(bounds), strict=True):
            yield first, *_group(first, end, [column[slice(*edges)] for column in dealt], weighted)

    def _dealt(self, arcs: Iterator[Arcs], bucket_of: Array, shift: int, bounds: Array) -> Arcs:
        """All the arcs in order of bucket, and otherwise as they came."""

        def in_order(piece: Arcs) -> tuple[Array, Arcs]:
            numbers, buckets = np.arange(len(piece[0]), dtype=np.uint32), bucket_of.take(piece[1] >> shift)
            ends, order, _ = group_by_target(len(bounds) - 1, numbers, buckets, None, False, True)
            return ends, [column.take(order) for column in piece]

        kinds = [column.whole.dtype for column in self._edge_columns()]
        files, cursors = [self._new_column(kind) for kind in kinds], bounds[:-1].copy()
        for ends, piece in map(in_order, arcs):
            for bucket in np.flatnonzero(np.diff(ends)):
                for file, column in zip(files, piece, strict=True):
                    file.write(int(cursors[bucket]), column[ends[bucket] : ends[bucket + 1]])
            cursors += np.diff(ends)
        return [file.mapped() for file in files]


def _group(first: int, end: int, arcs: Arcs, weighted: bool) -> tuple[CSR, list[Array]]:
    sources, targets, *data = arcs
    weights = data.pop(0) if weighted else None
    grouped = group_with_columns(end - first, sources, targets - np.uint32(first), weights, data, False, True)
    drop_pages(*arcs)
    return grouped
