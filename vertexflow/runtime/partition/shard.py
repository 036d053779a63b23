"""A shard: one worker's vertices and their in-edges, as flat arrays that can be mapped from a file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Shard:
    starts: Array  # by local id: where its in-edges begin
    sources: Array  # by edge: the source's packed id
    out_degrees: Array  # by local id
    weights: Array | None = None  # by edge
    out_weights: Array | None = None  # by local id


def build_shard(graph: Graph, partition_map: PartitionMap, worker: int) -> Shard:
    return Shard(**write_shard(graph, partition_map, worker, _in_memory))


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
    shard = allocate(shapes)
    starts = np.zeros(len(indices) + 1, np.uint32)
    np.cumsum(degrees, out=starts[1:])
    shard["starts"][:], shard["out_degrees"][:] = starts, graph.out_degree.take(indices)
    if graph.weighted:
        shard["out_weights"][:] = graph.out_weight.take(indices)
    for local_ids, held in pieces(starts, PIECE_EDGES, graph.in_sources, graph.in_weights):
        rows = indices[local_ids], graph.in_offsets
        sources = np.empty(held.stop - held.start, np.uint32)
        _copy_rows(*rows, graph.in_sources, sources)
        _look_up(partition_map.packed_ids, sources)
        shard["sources"][held] = sources
        if graph.in_weights is not None:
            _copy_rows(*rows, graph.in_weights, weights := np.empty(len(sources)))
            shard["weights"][held] = weights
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
