"""A worker's part of the graph in every direction, each derived from the shard on first use.

Deriving may exchange edges, so all workers must ask for the same things in the same order. They do,
because they run the same program and the same master step.
"""

import functools
import weakref
from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from vertexflow.edges.csr import CSR, joined, or_empty
from vertexflow.errors import InputError
from vertexflow.program import Direction
from vertexflow.runtime.partition.compacting import compact
from vertexflow.runtime.partition.local_matrix import LocalMatrix, build_local_matrix
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.routing import Routing, cut_of
from vertexflow.runtime.partition.shard import Shard
from vertexflow.runtime.partition.turning import turned
from vertexflow.runtime.transport.base import Transport
from vertexflow.system.lazy import lazy
from vertexflow.system.shared_file import Array

DIRECTIONS: tuple[Direction, ...] = get_args(Direction)
_OPPOSITE: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both", "neighbors": "neighbors"}


def check_direction(direction: object) -> None:
    if direction not in DIRECTIONS:
        raise InputError(f"direction must be one of {', '.join(DIRECTIONS)}, not {direction!r}")


class Topology:
    def __init__(
        self,
        fetch_shard: Callable[[], Shard],
        partition_map: PartitionMap,
        directed: bool,
        transport: Transport,
    ) -> None:
        self.partition_map, self.directed, self.transport = partition_map, directed, transport
        self._fetch_shard = fetch_shard
        self.span = partition_map.span(transport.worker)
        self.indices = partition_map.indices[self.span]
        self.size = len(self.indices)
        shard = self.shard
        self.weighted = shard.weights is not None
        # Copies, because one array of a file keeps all of it in memory.
        self.out_degrees = shard.out_degrees if transport.workers == 1 else shard.out_degrees.copy()
        self._out_weights = (
            shard.out_weights if callable(shard.out_weights) else or_empty(shard.out_weights).copy()
        )
        self._starts = shard.starts if transport.workers == 1 else shard.starts.copy()
        self._is_alone = transport.workers == 1  # so it builds on every CPU
        self._matrices = functools.cache(self._build_matrix)
        self._adjacent = functools.cache(self._build_adjacent)
        self.named_edges = functools.cache(self._name_edges)
        self.edge_slots: dict[bool, Any] = {}  # kept here by `EdgeSlots.of`

    @lazy
    def out_weights(self) -> Array:
        return self._out_weights() if callable(self._out_weights) else self._out_weights

    @lazy
    def in_degrees(self) -> Array:
        return np.diff(self._starts)

    @lazy
    def shard(self) -> Shard:
        return self._fetch_shard()

    def drop_shard(self) -> None:
        """Free it until another direction needs it. Most programs need only the matrix that is built."""
        if not self._is_alone:  # a lone worker's matrix is its shard
            vars(self).pop("shard", None)
            self._adjacent.cache_clear()

    def count_remote_senders(self) -> int:
        if self._is_alone:
            return 0
        cut = cut_of(self.adjacent("in", False)._replace(weights=np.empty(0)), self.span)
        is_sender = np.zeros(compact(cut, self.partition_map).partition_map.firsts[-1], bool)
        is_sender[cut.neighbors[:-1]] = True
        return int(np.count_nonzero(is_sender))

    def is_weighted(self, direction: Direction, simple: bool) -> bool:
        return self.weighted and not simple and direction != "neighbors"

    def matrix(self, direction: Direction, simple: bool, routing: Routing) -> LocalMatrix:
        """The matrix for broadcasts in a direction."""
        return self._matrices(*self._canonical(direction, simple), routing)

    def adjacent(self, direction: Direction, simple: bool) -> CSR:
        """For each vertex, the packed ids at the other ends of its edges in a direction."""
        return self._adjacent(*self._canonical(direction, simple))

    def degrees(self, direction: Direction, simple: bool) -> Array:
        if not simple and (direction == "out" or (direction != "neighbors" and not self.directed)):
            return self.out_degrees
        if not simple and direction == "in":
            return self.in_degrees
        return self.adjacent(direction, simple).lengths

    def reversed(self, rows: CSR) -> CSR:
        """Every worker's edges by their other end: those that end at this worker's vertices."""
        if self._is_alone:
            return rows.transposed(self.size, threaded=True)
        return turned(rows, self.partition_map, self.transport)

    def _canonical(self, direction: Direction, simple: bool) -> tuple[Direction, bool]:
        return direction if self.directed else "out", simple or direction == "neighbors"

    def _build_matrix(self, direction: Direction, simple: bool, routing: Routing) -> LocalMatrix:
        senders, degrees = self.adjacent(_OPPOSITE[direction], simple), self.degrees(direction, simple)
        weighted = self.is_weighted(direction, simple)
        matrix = build_local_matrix(senders, degrees, weighted, self.partition_map, self.transport, routing)
        if self._is_alone and not simple:  # a lone worker's columns are its adjacency
            topology = weakref.proxy(self)  # a cycle would keep the arrays until the collector runs
            matrix.known_columns = lambda: topology.adjacent(direction, simple)
        return matrix

    def _build_adjacent(self, direction: Direction, simple: bool) -> CSR:
        if direction == "both" and self._is_alone and not simple:
            incoming = self.adjacent("in", False)
            return incoming.transposed(self.size, threaded=True, behind=incoming)
        if direction == "both":
            return joined([self.adjacent("in", simple), self.adjacent("out", simple)])
        if simple:
            every = self.adjacent("both" if direction == "neighbors" else direction, False)
            names, numbers = self.partition_map.indices, self.partition_map.packed_ids
            return every.distinct(names, numbers, self.span.start, threaded=self._is_alone)
        incoming = CSR(self.shard.starts, self.shard.sources, or_empty(self.shard.weights))
        if direction == "in" or not self.directed:
            return incoming
        return self.reversed(incoming)

    def _name_edges(self, direction: Direction, simple: bool) -> CSR:
        """`adjacent` as a program sees it: indices for packed ids, and a weight of 1 where there is none."""
        rows = self.adjacent(direction, simple)
        weights = (
            rows.weights if self.is_weighted(direction, simple) else np.ones(rows.lengths.max(initial=0))
        )
        return CSR(rows.offsets, self.partition_map.indices[rows.neighbors], weights)
