"""Writes the partition map and the shards. Each rank writes those of a run of workers.

The vertices and their in-edges first move from their homes to those ranks. A lone process has them already.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vertexflow.edges.csr import CSR, MAX_EDGES, or_empty, pieces
from vertexflow.edges.data import EdgeData
from vertexflow.edges.numbering import recode
from vertexflow.graph import Graph
from vertexflow.io.summary import LoadFacts
from vertexflow.runtime.partition.partition_map import PartitionMap, build_partition_map
from vertexflow.runtime.partition.shard import write_shard
from vertexflow.store import disk_array
from vertexflow.store.folder import DIRECTORY, NewFolder, shard_name
from vertexflow.store.homes import Homes, Parcel, delivered
from vertexflow.system.machine import trim_memory
from vertexflow.system.shared_file import Array
from vertexflow.system.threads import ahead


def write_shards(folder: NewFolder, graph: Graph, owners: Array, workers: int) -> None:
    """Those of a whole graph."""
    partition_map = build_partition_map(graph, owners, workers)
    folder.fill(DIRECTORY, partition_map.arrays())
    _write(folder, graph, partition_map, range(workers), is_packed=False)


class Move:
    """A home's vertices, on their way to the ranks that write their shards.

    It takes from the home's graph only what it needs, so that the rest can be freed before they arrive.
    """

    def __init__(self, folder: NewFolder, graph: Graph, owners: Array, workers: int) -> None:
        self._folder, self._peers = folder, folder.peers
        writers = (np.arange(workers) * self._peers.count // workers).astype(np.uint8)
        self._workers = range(*writers.searchsorted([self._peers.rank, self._peers.rank + 1]).tolist())
        self._homes = Homes(self._peers, self._peers.total(graph.num_vertices))
        self._deal = self._peers.deal(ranks := writers[owners])
        self._owners = self._deal.send(owners.astype(np.uint8)) - np.uint8(self._workers.start % 256)
        self._directed, self._weighted, self._data = graph.directed, graph.weighted, list(graph.edge_data)
        names = "in_degree", "out_degree", *["out_weight"] * graph.weighted
        self._by_vertex = {name: getattr(graph, name) for name in names}

        columns = [graph.in_sources, *([] if graph.in_weights is None else [graph.in_weights])]
        columns += graph.edge_data.values()

        def parcels() -> Iterator[Parcel]:
            for rows, edges in pieces(graph.in_offsets, disk_array.PIECE, *columns):
                yield np.repeat(ranks[rows], graph.in_degree[rows]), [column[edges] for column in columns]

        self._by_edge = delivered(parcels, [column.dtype for column in columns], self._peers, folder.scratch)

    def write_shards(self) -> None:
        graph = self._arrived()
        local_map = build_partition_map(graph, self._owners, len(self._workers))
        first = self._peers.before(int(local_map.firsts[-1]))

        # Each rank has a run of each array of the whole map.
        np.add(local_map.packed_ids, np.uint32(first), out=local_map.packed_ids)
        trim_memory()
        packed_ids = self._deal.reply(local_map.packed_ids)
        local_map = replace(local_map, packed_ids=np.empty(0, np.uint32))
        trim_memory()
        self._homes.recode(self._by_edge[0].pieces(), packed_ids)
        trim_memory()
        indices = self._indices(local_map)
        firsts = local_map.firsts[: None if self._peers.rank == self._peers.count - 1 else -1] + first
        self._folder.fill(DIRECTORY, PartitionMap(firsts, local_map.sizes, packed_ids, indices).arrays())
        del packed_ids, indices
        _write(self._folder, graph, local_map, self._workers, is_packed=True)

    def _arrived(self) -> Graph:
        """The vertices of this rank's workers, in index order. Their edges' sources are still indices."""
        trim_memory()
        by_vertex = {name: self._deal.send(self._by_vertex.pop(name)) for name in list(self._by_vertex)}
        sources, *values = (file.mapped() for file in self._by_edge)
        offsets = np.zeros(len(self._owners) + 1, np.uint32 if len(sources) <= MAX_EDGES else np.int64)
        np.cumsum(by_vertex["in_degree"], dtype=offsets.dtype, out=offsets[1:])
        rows = CSR(offsets, sources, or_empty(values.pop(0) if self._weighted else None))
        data = EdgeData(dict(zip(self._data, values, strict=True)), {})
        graph = Graph(range(len(self._owners)), rows, self._directed, self._weighted, LoadFacts(), data)
        vars(graph).update(by_vertex)
        trim_memory()
        return graph

    def _indices(self, local_map: PartitionMap) -> Array:
        """The local map's `indices`, which count this rank's vertices, as indices in the whole graph."""
        home = self._homes.own
        arrived = self._deal.send(np.arange(home.start, home.stop, dtype=np.uint32))
        trim_memory()
        indices = local_map.indices.copy()
        for worker in range(len(self._workers)):
            recode(indices[local_map.span(worker)].view(np.uint32), arrived)
        return indices


def _write(
    folder: NewFolder, graph: Graph, partition_map: PartitionMap, workers: range, is_packed: bool
) -> None:
    def write(place: int) -> None:
        with folder.arrays(shard_name(workers[place])) as file:
            write_shard(graph, partition_map, place, file.allocate, is_packed=is_packed)

    trim_memory()
    list(ahead(write, range(len(workers))))
