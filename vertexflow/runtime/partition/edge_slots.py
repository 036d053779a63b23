"""Slots: a number for each end of an edge on this worker, for programs that tell edges apart.

Each vertex has a run of slots for its in-edges and one for its out-edges, which in an undirected graph are
the same. A run is sorted by the neighbour's index, and repeated edges by their weight and data, so its order
is the same under any partition. A slot's *twin* is the slot of the same edge at its other end, on that end's
worker.

An edge of the local matrix always lies on the worker of one of its ends, so it has a slot there. A matrix
that is built here holds that slot in the place of the weight, and through it the loops find all the rest.
"""

import functools
from itertools import pairwise

import numpy as np

from vertexflow.edges.csr import CSR, joined
from vertexflow.errors import InputError
from vertexflow.program import Direction
from vertexflow.runtime.partition.local_matrix import RELAY, LocalMatrix, build_local_matrix
from vertexflow.runtime.partition.partition_map import PAGE_BITS
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.transport.base import exchange_arrays
from vertexflow.system.shared_file import Array

MAX_SLOTS = 2**31 - 1  # a slot and its twin travel as the bits of one weight, which must not be negative


class EdgeSlots:
    """The slots of one worker. It never changes. All workers build it, and what it derives, together."""

    def __init__(self, topology: Topology, simple: bool) -> None:
        self._topology, self._map = topology, topology.partition_map
        self._page_owners = self._map.page_owners.astype(np.uint16)
        incoming = topology.adjacent("in", simple)
        data = {} if simple else topology.shard.data
        ties = [incoming.weights] * topology.is_weighted("in", simple) + [data[name] for name in sorted(data)]
        self._in_order = order = self._sorted(incoming, ties)
        senders = incoming.neighbors[order]
        outgoing = topology.reversed(CSR(incoming.offsets, senders, np.arange(len(order), dtype=float)))
        out_order = self._sorted(outgoing, [])
        twins = outgoing.weights[out_order].astype(np.uint32)

        self.first_out = len(order) if topology.directed else 0
        self.count = self.first_out + len(twins)
        if self.count > MAX_SLOTS:
            raise InputError(f"A worker would hold over {MAX_SLOTS:,} ends of edges: use more workers")
        self.offsets = {"in": incoming.offsets, "out": outgoing.offsets + np.uint32(self.first_out)}
        self.packed_ids = np.concatenate([senders[: self.first_out], outgoing.neighbors[out_order]])
        self.neighbors = self._map.indices[self.packed_ids]
        self.twins = np.concatenate([np.empty(self.first_out, np.uint32), twins])
        if topology.directed:
            out_slots = np.arange(self.first_out, self.count, dtype=np.uint32)
            self.copy_to_twins(out_slots, out_slots, self.twins)
        self.weights = self._by_slot(incoming.weights) if topology.is_weighted("in", simple) else None
        self.column = functools.cache(lambda name: self._by_slot(topology.shard.data[name]))
        self._matrices = functools.cache(self._build_matrix)

    @staticmethod
    def of(topology: Topology, simple: bool) -> "EdgeSlots":
        """The topology's own, which last for as long as it does."""
        if simple not in topology.edge_slots:
            topology.edge_slots[simple] = EdgeSlots(topology, simple)
        return topology.edge_slots[simple]  # type: ignore[no-any-return]

    def sides(self, direction: Direction) -> list[str]:
        """The runs of slots that a broadcast in this direction follows from its sender."""
        return (
            ["out"] if not self._topology.directed else ["out", "in"] if direction == "both" else [direction]
        )

    def degrees(self, direction: Direction, cut: bool = False) -> Array:
        """By local id: its edges in a direction, or with `cut`, those of them that leave this worker."""
        before = np.append(0, np.cumsum(self.is_cut(slice(None)))) if cut else None
        ends = (self.offsets[side] for side in self.sides(direction))
        counts = [np.diff(end if before is None else before[end]) for end in ends]
        return np.asarray(sum(counts), np.uint32)

    def is_cut(self, slots: Array | slice) -> Array:
        return self._owners(slots) != self._topology.transport.worker  # type: ignore[no-any-return]

    def holders(self, side: str, slots: Array) -> Array:
        """The local id in whose run each slot lies."""
        return self.offsets[side].searchsorted(slots, "right") - 1

    def runs(self, side: str, local_ids: Array) -> Array:
        """The slots of these vertices, one after the other."""
        firsts, ends = (self.offsets[side][at].astype(np.int64) for at in (local_ids, local_ids + 1))
        slots: Array = np.repeat(ends - np.cumsum(ends - firsts), ends - firsts)
        return slots + np.arange(len(slots))

    def by_owner(self, slots: Array) -> list[Array]:
        """For each worker, the places in `slots` of those whose twins it holds."""
        owners = self._owners(slots)
        order = owners.argsort(kind="stable")
        bounds = owners[order].searchsorted(np.arange(self._topology.transport.workers + 1, dtype=np.uint16))
        return [order[first:end] for first, end in pairwise(bounds)]

    def copy_to_twins(self, slots: Array, values: Array, by_slot: Array) -> None:
        """Write a value for each of the slots at its twin, in the array `by_slot` of the twin's worker."""
        outgoing = [[self.twins[slots[part]], values[part]] for part in self.by_owner(slots)]
        for twins, arrived in exchange_arrays(self._topology.transport, outgoing):
            by_slot[twins] = arrived

    def matrix(self, direction: Direction, routing: Routing) -> LocalMatrix:
        """The local matrix for broadcasts in a direction, with slots for weights."""
        return self._matrices(direction if self._topology.directed else "out", routing)

    def _build_matrix(self, direction: Direction, routing: Routing) -> LocalMatrix:
        pairs = self.twins.astype(np.int64) << 32 | np.arange(self.count)
        lists = [
            CSR(self.offsets["in" if side == "out" else "out"], self.packed_ids, pairs.view(float))
            for side in self.sides(direction)
        ]
        senders = joined([rows.part(slice(0, self._topology.size)) for rows in lists])
        transport = self._topology.transport
        matrix = build_local_matrix(senders, self.degrees(direction), True, self._map, transport, routing)
        # The edges of the send rows have moved here from their receivers, so their slots are the twins.
        pairs, kept = matrix.rows.weights.view(np.int64), matrix.rows.offsets[self._topology.size]
        slots = np.concatenate([pairs[:kept] & 0xFFFF_FFFF, pairs[kept:] >> 32])
        matrix.rows.weights[:] = np.where(pairs < 0, RELAY, slots)
        matrix.real_weights = self.weights
        return matrix

    def _owners(self, slots: Array | slice) -> Array:
        return self._page_owners[self.packed_ids[slots] >> PAGE_BITS]  # type: ignore[no-any-return]

    def _sorted(self, rows: CSR, ties: list[Array]) -> Array:
        """The stable order that sorts each row by neighbour, and then by the arrays in `ties`."""
        keys = (
            np.repeat(np.arange(self._topology.size) << 32, rows.lengths) | self._map.indices[rows.neighbors]
        )
        order = keys.argsort(kind="stable")
        if ties:
            repeats = np.diff(keys[order]) == 0
            tied = np.flatnonzero(np.append(repeats, False) | np.append(False, repeats))
            edges = order[tied]
            order[tied] = edges[np.lexsort([column[edges] for column in (*reversed(ties), keys)])]
        return order.astype(np.uint32)

    def _by_slot(self, by_shard_edge: Array) -> Array:
        values, count = np.empty(self.count, by_shard_edge.dtype), len(self._in_order)
        values[:count] = by_shard_edge[self._in_order]
        if self._topology.directed:
            self.copy_to_twins(np.arange(count), values[:count], values)
        return values
