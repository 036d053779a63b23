"""A shard: one worker's vertices and their in-edges, as flat arrays that can be mapped from a file."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead, prefetch
from vertexflow.edges.csr import check_edge_count, pieces
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.system.shared_file import Array
from vertexflow.system.threads import in_threads, spans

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
    out_weights: Array | Callable[[], Array] | None = None  # by local id, or a way to work them out
    data: dict[str, Array] = field(default_factory=dict)  # by edge, with dates as int64 microseconds

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> Shard:
        """From the arrays that `write_shard` wrote."""
        data = {name.removeprefix(_DATA): array for name, array in arrays.items() if name.startswith(_DATA)}
        return cls(**{name: array for name, array in arrays.items() if not name.startswith(_DATA)}, data=data)


def build_shard(graph: Graph, partition_map: PartitionMap, worker: int) -> Shard:
    """A shard in memory. Few programs read the out-weights, so those are left until one does."""
    indices = partition_map.indices[partition_map.span(worker)]
    shard = Shard.from_arrays(write_shard(graph, partition_map, worker, _in_memory, out_weights=False))
    return replace(shard, out_weights=lambda: graph.out_weight.take(indices))


def whole_graph(graph: Graph) -> Shard:
    """The shard of a lone worker whose local ids are the indices. It shares the Graph's edges."""
    check_edge_count(len(graph.in_sources))
    starts, data = graph.in_offsets.astype(np.uint32), _edge_data(graph)
    return Shard(starts, graph.in_sources, graph.out_degree, graph.in_weights, lambda: graph.out_weight, data)


def write_shard(
    graph: Graph,
    partition_map: PartitionMap,
    worker: int,
    allocate: Allocator,
    out_weights: bool = True,
    is_packed: bool = False,
) -> dict[str, Any]:
    """`is_packed` says that the graph's sources are packed ids already."""
    indices = partition_map.indices[partition_map.span(worker)]
    starts, out_degrees = np.empty(len(indices) + 1, np.uint32), np.empty(len(indices), np.uint32)
    edges = _copy_degrees(indices, graph.in_degree, graph.out_degree, starts, out_degrees)
    check_edge_count(edges)
    by_vertex: dict[str, Array] = {"starts": starts, "out_degrees": out_degrees}
    if graph.weighted and out_weights:
        by_vertex["out_weights"] = graph.out_weight.take(indices)
    by_edge = {"sources": graph.in_sources} | (
        {} if graph.in_weights is None else {"weights": graph.in_weights}
    )
    by_edge |= {_DATA + name: column for name, column in _edge_data(graph).items()}
    shard = allocate(
        {name: (values.dtype, len(values)) for name, values in by_vertex.items()}
        | {name: (column.dtype, edges) for name, column in by_edge.items()}
    )
    for name, values in by_vertex.items():
        shard[name][:] = values
    in_memory = isinstance(shard["sources"], np.ndarray)

    def copy(some: Iterable[tuple[slice, slice]]) -> None:
        for local_ids, held in some:
            for name, column in by_edge.items():
                values = shard[name][held] if in_memory else np.empty(held.stop - held.start, column.dtype)
                _copy_rows(indices[local_ids], graph.in_offsets, column, values)
                if name == "sources" and not is_packed:
                    _look_up(partition_map.packed_ids, values)
                if not in_memory:
                    shard[name][held] = values

    every = pieces(starts, PIECE_EDGES, *by_edge.values())
    if in_memory and len(partition_map.sizes) == 1:  # no other worker needs the CPUs
        listed, threads = list(every), len(spans(edges))
        in_threads(
            copy,
            [
                listed[len(listed) * at // threads : len(listed) * (at + 1) // threads]
                for at in range(threads)
            ],
        )
    else:
        copy(every)
    return shard


def _edge_data(graph: Graph) -> dict[str, Array]:
    columns = graph.edge_data.items()
    return {name: column.view(np.int64) if column.dtype.kind == "M" else column for name, column in columns}


def _in_memory(arrays: dict[str, tuple[Any, int]]) -> dict[str, Array]:
    return {name: np.empty(length, dtype) for name, (dtype, length) in arrays.items()}


@kernel
def _copy_degrees(
    indices: Array, in_degree: Array, out_degree: Array, starts: Array, out_degrees: Array
) -> int:
    starts[0] = edges = 0
    for local in range(len(indices)):
        index = np.uint32(indices[local])
        edges += in_degree[index]
        starts[local + 1], out_degrees[local] = edges, out_degree[index]
    return edges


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
