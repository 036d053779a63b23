"""The local matrix: the one sparse matrix over which a worker moves every broadcast, local or not.

    columns: the worker's vertices, then its *ghosts*, the values that peers send it
    rows:    the worker's vertices, then its *send rows*, the values that it sends to peers

A mirrored sender is a send row with one edge on its owner, and a ghost with many on the peer. A combined
receiver is a send row with many edges on the peer, and a ghost with one on its owner. Those single edges only
relay a value, and have the weight RELAY. A worker's send rows for a peer are in the order of that peer's
ghosts, so a batch that fills them all needs no ids.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead
from vertexflow.edges.csr import CSR, count_into, pieces
from vertexflow.runtime.partition.balancing import balanced_plan, is_uneven
from vertexflow.runtime.partition.compacting import compact
from vertexflow.runtime.partition.partition_map import PAGE_BITS, PartitionMap
from vertexflow.runtime.partition.routing import Plan, Routing, cut_of, plan_routes, sum_by_owner
from vertexflow.runtime.partition.shard import PIECE_EDGES
from vertexflow.runtime.partition.tiles import Tiles
from vertexflow.runtime.transport.base import Transport, exchange_arrays, share, stream_arrays
from vertexflow.system.lazy import lazy
from vertexflow.system.shared_file import Array

RELAY = -1.0
_MOVED = 2**32 - 1


@dataclass(eq=False)
class LocalMatrix:
    rows: CSR
    ghost_offsets: Array  # by peer: its first column, and then the end
    send_offsets: Array  # by peer: its first row, and then the end
    degrees: Array  # by local id: the edges that its broadcast follows
    cut_degrees: Array  # by local id: those of them that leave this worker
    work: int  # the vertices and edges that this worker walks in a full superstep, relays aside
    remote_senders: int  # the peers' vertices that have an edge into this worker
    real_weights: Array | None = None  # by slot, if `rows` holds slots in their place: see `edge_slots.py`

    def __post_init__(self) -> None:
        self.known_columns: Callable[[], CSR] | None = None  # gives `columns`, if they exist elsewhere
        self.tiles: dict[range, tuple[Any, Tiles | None]] = {}  # by rows: see `superstep/partials.py`
        is_alone = len(self.send_offsets) == 2
        self.edges = len(self.rows.neighbors) if is_alone else int(self.degrees.sum(dtype=np.int64))
        self.cut_edges = 0 if is_alone else int(self.cut_degrees.sum(dtype=np.int64))
        self.send_peers = np.repeat(
            np.arange(len(self.send_offsets) - 1, dtype=np.uint32), np.diff(self.send_offsets)
        )

    @lazy
    def short_edge(self) -> float:
        """A weight that about one edge of each vertex falls short of, or 0 if none is positive."""
        weights = self.rows.weights if self.real_weights is None else self.real_weights
        sample = np.sort(weights[:: len(weights) // 1000 + 1])
        sample = sample[sample != RELAY]
        longer = sample[int(len(sample) * min(0.5, len(self.degrees) / (self.edges or 1))) :]
        return float(next(iter(longer[longer > 0]), 0))

    @lazy
    def columns(self) -> CSR:
        """The same matrix by sender, for pushing. A run that only pulls never builds it."""
        if self.known_columns:
            return self.known_columns()
        return self.rows.transposed(self.ghost_offsets[-1], threaded=len(self.send_offsets) == 2)


def build_local_matrix(
    senders: CSR,
    degrees: Array,
    weighted: bool,
    partition_map: PartitionMap,
    transport: Transport,
    routing: Routing,
) -> LocalMatrix:
    """Turn each vertex's `senders` (packed ids) into the local matrix. All workers call it together."""
    size, own = len(degrees), partition_map.span(transport.worker)
    if transport.workers == 1:
        ends, work = np.full(2, size), size + len(senders.neighbors)
        return LocalMatrix(senders, ends, ends, degrees, np.zeros(size, np.uint32), work, 0)

    cut = cut_of(senders, own)
    partition_map, _ = compacted = compact(cut, partition_map)
    plan = plan_routes(cut, partition_map, routing)
    load = size + len(senders.neighbors)
    moved_edges, send_rows, send_edges, relays, work = _announce(plan, load, partition_map, transport)
    if routing == "auto" and is_uneven(np.array(share(transport, work))):
        plan = balanced_plan(cut, plan.edges, load, partition_map, transport)
        moved_edges, send_rows, send_edges, relays, work = _announce(plan, load, partition_map, transport)

    # We ask each peer for its send rows for us: the senders that we mirror, then the receivers it combines
    # for.
    asked_edges = plan.mirrors + moved_edges
    ghost_offsets, send_offsets = _firsts(size, plan.values), _firsts(size, send_rows)
    asked, first_edges = (
        CSR.allocate(ghost_offsets[-1] - size, asked_edges.sum(), weighted),
        _firsts(0, asked_edges),
    )
    asked.offsets[-1] = len(asked.neighbors)
    remote_senders = int(np.count_nonzero(plan.edges))
    # The plan's array is as long as the whole graph's vertices, and is not needed again.
    column_of, mirrored_edges = plan.edges, np.empty(plan.mirrors.sum(), np.uint32)
    _mirror(
        plan.mirrored, partition_map.firsts, ghost_offsets, first_edges, *asked, column_of, mirrored_edges
    )

    no_vertex = np.full(transport.workers, -1)
    cursors = np.stack(
        [ghost_offsets[:-1] + plan.mirrors, first_edges[:-1] + plan.mirrors, no_vertex], axis=1
    )
    _route(
        *cut, *asked, column_of, partition_map.page_owners, partition_map.firsts, cursors, routing == "raw"
    )
    compacted.restore(asked.neighbors, first_edges)

    kept_edges = len(senders.neighbors) - moved_edges.sum() + plan.partials.sum()
    rows = CSR.allocate(send_offsets[-1], kept_edges + send_edges.sum() + 1, weighted)
    for piece, _ in pieces(senders.offsets, PIECE_EDGES, senders.neighbors, senders.weights):
        _keep(piece.start, piece.stop, *senders, *cut, *rows, own.start)
    del cut
    rows = CSR(rows.offsets, rows.neighbors[:-1], rows.weights[:-1])  # `_keep` writes one ahead

    _swap_rows(transport, asked, ghost_offsets - size, rows, send_offsets, send_edges)

    # Each edge of a send row stands for one cut edge, except that a relay stands for all of a mirror's.
    cut_degrees, relayed = np.zeros(size, np.uint32), _split(np.empty(relays.sum(), np.uint32), relays)
    stream_arrays(transport, _split(mirrored_edges, plan.mirrors), relayed)
    for first, end, counts in zip(
        rows.offsets[send_offsets[:-1]], rows.offsets[send_offsets[1:]], relayed, strict=True
    ):
        _add(rows.neighbors[first : first + len(counts)], counts, cut_degrees)
        count_into(rows.neighbors[first + len(counts) : end], cut_degrees)
    return LocalMatrix(rows, ghost_offsets, send_offsets, degrees, cut_degrees, work, remote_senders)


def _announce(
    plan: Plan, load: int, partition_map: PartitionMap, transport: Transport
) -> tuple[Array, Array, Array, Array, int]:
    """By peer: the edges that we move to it, our send rows for it, their edges and relays. Then our work."""
    moved = sum_by_owner(plan.edges * ~plan.mirrored, partition_map)
    send_rows, relays, taken = _swap_counts(transport, plan.values, plan.mirrors, moved)
    return moved, send_rows, relays + taken, relays, load + int(taken.sum() - moved.sum())


def _swap_counts(transport: Transport, *by_peer: Array) -> Array:
    """Tell each peer its item of every array. Return what they told us, in arrays by peer too."""
    told = exchange_arrays(transport, [[counts] for counts in np.stack(by_peer, axis=1)])
    return np.stack([counts for (counts,) in told], axis=1)


def _swap_rows(
    transport: Transport, asked: CSR, asked_rows: Array, rows: CSR, send_offsets: Array, send_edges: Array
) -> None:
    """Give each peer its part of `asked`, and write what the peers ask of us into the send rows of `rows`."""
    asked_edges, first = np.diff(asked.offsets[asked_rows]), rows.offsets.item(send_offsets[0])
    for ours, theirs in zip(asked[1:], rows[1:], strict=True):
        stream_arrays(transport, _split(ours, asked_edges), _split(theirs[first:], send_edges))
    ends = _split(rows.offsets[send_offsets[0] + 1 :], np.diff(send_offsets))
    stream_arrays(transport, _split(asked.offsets[1:], np.diff(asked_rows)), ends)
    for part, end in zip(ends, _firsts(first, send_edges)[1:].tolist(), strict=True):
        if len(part):  # they count from a place in the peer's array
            part += np.uint32((end - part.item(-1)) % 2**32)


def _split(array: Array, lengths: Array) -> list[Array]:
    return [array[first:end] for first, end in pairwise(_firsts(0, lengths).tolist())]


def _firsts(first: int, counts: Array) -> Array:
    return np.cumsum(np.append(first, counts))


@kernel
def _add(local_ids: Array, counts: Array, totals: Array) -> None:
    for at in range(len(local_ids)):
        totals[local_ids[at]] += counts[at]


@kernel
def _mirror(
    mirrored: Array,
    firsts: Array,
    ghost_offsets: Array,
    first_edges: Array,
    starts: Array,
    local_ids: Array,
    weights: Array,
    table: Array,
    mirrored_edges: Array,
) -> None:
    """Ask for a relay from each mirrored sender, and list how many edges it has to us.

    `table` has those counts by packed id. It is left with each sender's ghost column, or _MOVED.
    """
    count = 0
    for peer in range(len(firsts) - 1):
        ghost, edge = ghost_offsets[peer], first_edges[peer]
        for sender in range(firsts[peer], firsts[peer + 1]):
            if mirrored[sender]:
                starts[ghost - ghost_offsets[0]], local_ids[edge] = edge, sender - firsts[peer]
                if len(weights):
                    weights[edge] = RELAY
                mirrored_edges[count], table[sender] = table[sender], ghost
                count, ghost, edge = count + 1, ghost + 1, edge + 1
            elif table[sender]:
                table[sender] = _MOVED


@kernel
def _route(
    starts: Array,
    senders: Array,
    weights: Array,
    moved_starts: Array,
    moved_local_ids: Array,
    moved_weights: Array,
    column_of: Array,
    owners: Array,
    firsts: Array,
    cursors: Array,
    one_each: bool,
) -> None:
    """Replace each cut edge's sender by its column, and move the edges that are combined to their senders.

    The first of each moved group stays as its relay, and the others become _MOVED.
    """
    size = len(starts) - 1
    for local in range(size):
        for edge in range(starts[local], starts[local + 1]):
            sender, at = fetch_ahead(column_of, senders, edge), np.uint64(edge)
            senders[at] = column_of[sender]
            if senders[at] != _MOVED:
                continue
            peer = owners[sender >> PAGE_BITS]
            next_ghost, next_edge, last_local = cursors[peer, 0], cursors[peer, 1], cursors[peer, 2]
            moved_local_ids[np.uint64(next_edge)] = sender - firsts[peer]
            if len(weights):
                moved_weights[next_edge], weights[at] = weights[at], RELAY
            cursors[peer, 1] = next_edge + 1
            if last_local != local or one_each:
                senders[at], moved_starts[next_ghost - size] = next_ghost, next_edge
                cursors[peer, 0], cursors[peer, 2] = next_ghost + 1, local


@kernel
def _keep(
    first_local: int,
    end_local: int,
    starts: Array,
    senders: Array,
    weights: Array,
    cut_starts: Array,
    cut_columns: Array,
    cut_weights: Array,
    kept_starts: Array,
    kept_columns: Array,
    kept_weights: Array,
    first: int,
) -> None:
    """Write the local edges and what `_route` has left of the cut ones, in their order, without a branch."""
    size = np.uint64(len(starts) - 1)
    cut, kept = np.uint64(cut_starts[first_local]), np.uint64(kept_starts[first_local])
    for local in range(first_local, end_local):
        for edge in range(starts[local], starts[local + 1]):
            own = np.int64(senders[np.uint64(edge)]) - first
            is_cut = np.uint64(own) >= size
            kept_columns[kept] = column = own ^ ((own ^ cut_columns[cut]) & -np.int64(is_cut))
            if len(weights):
                kept_weights[kept] = cut_weights[cut] if is_cut else weights[np.uint64(edge)]
            cut += np.uint64(is_cut)
            kept += np.uint64(column != _MOVED)
        kept_starts[local + 1] = kept
