"""A shard: one worker's vertices and their in-edges, as flat arrays that can be mapped from a file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead, prefetch
from vertexflow.edges.csr import check_edge_count, pieces
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph

Allocator = Callable[[dict[str, tuple[Any, int]]], dict[str, Any]]  # arrays, or a file's Writers

PIECE_EDGES = 2**18  # at a time: they fit in the CPU's cache
_DATA = "data."  # in a file, this comes before the name of each column of edge data


@dataclass(frozen=True)
class Shard:
    starts: Array  # by local id: where its in-edges begin
    sources: Array  # by edge: the source's packed id
    out_degrees: Array  # by local id
    weights: Array | None = None  # by edge
    out_weights: Array | None = None  # by local id
    data: dict[str, Array] = field(default_factory=dict)  # by edge, with dates as int64 microseconds

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Shard:
        """From the arrays that `write_shard` wrote."""
        data = {name.removeprefix(_DATA): array for name, array in arrays.items() if name.startswith(_DATA)}
        return cls(**{name: array for name, array in arrays.items() if not name.startswith(_DATA)}, data=data)


def build_shard(graph: Graph, partition_map: PartitionMap, worker: int) -> Shard:
    return Shard.from_arrays(write_shard(graph, partition_map, worker, _in_memory))


def write_shard(
    graph: Graph, partition_map: PartitionMap, worker: int, allocate: Allocator
) -> dict[str, Any]:
    indices = partition_map.indices[partition_map.span(worker)]
    degrees = graph.in_degree.take(indices)
    edges = int(degrees.sum(dtype=np.int64))
    check_edge_count(edges)
    shapes: dict[str, tuple[Any, int]] = {
        "starts": (np.uint32, len(indices) + 1),
        "sources": (np.uint32, edges),
        "out_degrees": (np.uint32, len(indices)),
    }
    if graph.weighted:
        shapes |= {"weights": (float, edges), "out_weights": (float, len(indices))}
    by_edge = {} if graph.in_weights is None else {"weights": graph.in_weights}
    for name, column in graph.edge_data.items():
        by_edge[_DATA + name] = column = column.view(np.int64) if column.dtype.kind == "M" else column
        shapes[_DATA + name] = column.dtype, edges
    shard = allocate(shapes)
    starts = np.zeros(len(indices) + 1, np.uint32)
    np.cumsum(degrees, out=starts[1:])
    shard["starts"][:], shard["out_degrees"][:] = starts, graph.out_degree.take(indices)
    if graph.weighted:
        shard["out_weights"][:] = graph.out_weight.take(indices)
    for local_ids, held in pieces(starts, PIECE_EDGES, graph.in_sources, *by_edge.values()):
        rows = indices[local_ids], graph.in_offsets
        sources = np.empty(held.stop - held.start, np.uint32)
        _copy_rows(*rows, graph.in_sources, sources)
        _look_up(partition_map.packed_ids, sources)
        shard["sources"][held] = sources
        for name, column in by_edge.items():
            _copy_rows(*rows, column, values := np.empty(len(sources), column.dtype))
            shard[name][held] = values
    return shard


def _in_memory(arrays: dict[str, tuple[Any, int]]) -> dict[str, Array]:
    return {name: np.empty(length, dtype) for name, (dtype, length) in arrays.items()}


@kernel
def _copy_rows(indices: Array, offsets: Array, items: Array, copied: Array) -> None:
    first, last = 0, len(indices) - 1
    for local in range(len(indices)):
        prefetch(offsets, indices[min(local + 64, last)])
        coming = offsets[indices[min(local + 32, last)]]
        prefetch(items, coming)
        prefetch(items, coming + 16)
        row = items[offsets[indices[local]] : offsets[indices[local] + 1]]
        for at in range(len(row)):
            copied[np.uint64(first + at)] = row[at]
        first += len(row)


@kernel
def _look_up(table: Array, keys: Array) -> None:
    for at in range(len(keys)):
        keys[at] = table[fetch_ahead(table, keys, at)]
