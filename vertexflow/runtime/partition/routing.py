"""Which values cross the cut. The receiving worker decides, from its own edges alone.

A cut edge is served in one of two ways. Its sender's owner *combines* it with the other edges to the same
receiver, and sends one value for that receiver. Or the receiver's owner *mirrors* the sender, and gets one
value for all of that sender's edges. Choosing edge by edge is a vertex cover of the cut.

`auto` begins with the greedy cover that is made here, and `balancing.py` replaces it if the work is uneven.
Checkpoints of version 1 depend on the greedy cover staying as it is.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead
from vertexflow.edges.csr import CSR, count_into, pieces
from vertexflow.errors import InputError
from vertexflow.runtime.partition.least_cover import least_cover
from vertexflow.runtime.partition.partition_map import PAGE_BITS, PartitionMap
from vertexflow.runtime.partition.shard import PIECE_EDGES
from vertexflow.system.shared_file import Array

Routing = Literal["auto", "greedy", "least", "combine", "mirror", "raw"]


class Plan(NamedTuple):
    edges: Array  # by packed id: its cut edges into this worker
    mirrored: Array  # by packed id
    mirrors: Array  # by peer: the senders mirrored from it
    partials: Array  # by peer: the combined values that it sends

    @property
    def values(self) -> Array:
        """By peer: the values that it sends in a superstep in which every vertex broadcasts."""
        values: Array = self.mirrors + self.partials
        return values


def checked_routing(routing: Routing) -> Routing:
    if routing not in get_args(Routing):
        raise InputError(f"routing must be one of {', '.join(get_args(Routing))}, not {routing!r}")
    return routing


def count_cut(rows: CSR, own: slice) -> int:
    """How many of the edges in `rows` come from outside the packed ids `own`."""
    return sum(
        _count_cut(rows.neighbors[edges], own.start, own.stop - own.start)
        for _, edges in pieces(rows.offsets, 16 * PIECE_EDGES, rows.neighbors)
    )


def cut_of(rows: CSR, own: slice) -> CSR:
    """The same rows with only those edges. A good partition has few, so planning on them costs little.

    Its arrays have one spare item at the end, which lets the loops over them do without a branch.
    """
    cut = CSR.allocate(len(rows.offsets) - 1, count_cut(rows, own) + 1, len(rows.weights) > 0)
    for piece, _ in pieces(rows.offsets, PIECE_EDGES, rows.neighbors, rows.weights):
        _copy_cut(piece.start, piece.stop, *rows, *cut, own.start, own.stop - own.start)
    return cut


def count_senders(cut: CSR, partition_map: PartitionMap) -> Array:
    """By packed id: its edges in `cut`."""
    edges = np.zeros(partition_map.firsts[-1], np.uint32)
    count_into(cut.neighbors[: cut.offsets[-1]], edges)
    return edges


def plan_routes(cut: CSR, partition_map: PartitionMap, routing: Routing) -> Plan:
    """Plan a worker's cut edges. `cut` lists their senders' packed ids for each of its vertices."""
    peers, rows = len(partition_map.sizes), cut._replace(neighbors=cut.neighbors[: cut.offsets[-1]])
    edges, none = count_senders(cut, partition_map), np.zeros(peers, np.int64)
    senders = edges > 0
    if routing == "mirror":
        return Plan(edges, senders, sum_by_owner(senders, partition_map), none)
    if routing == "least":
        mirrored, partials = least_cover(cut, partition_map)
        return Plan(edges, mirrored, sum_by_owner(mirrored, partition_map), partials)
    nobody = np.zeros_like(senders)
    if routing == "raw":
        return Plan(edges, nobody, none, sum_by_owner(edges * senders, partition_map))

    graph = rows.offsets, rows.neighbors, partition_map.page_owners
    greedy, receivers, combined = np.zeros_like(senders), none.copy(), np.zeros(len(rows.offsets), np.uint16)
    _choose(*graph, edges, greedy, combined, receivers, np.zeros((3, peers), np.uint32))
    if routing == "combine":
        return Plan(edges, nobody, none, receivers)
    partials = none.copy()
    _count_partials(*graph, greedy, combined, partials, np.full(peers, -1))

    # The greedy cover can lose to either pure way, so each pair of workers takes the best of the three.
    mirrors = np.stack([none, sum_by_owner(greedy, partition_map), sum_by_owner(senders, partition_map)])
    partials = np.stack([receivers, partials, none])
    best = np.argmin(mirrors + partials, axis=0)
    pages = best[partition_map.page_owners, None]
    mirrored = np.where(pages == 1, _by_page(greedy), _by_page(senders) & (pages == 2)).ravel()
    return Plan(edges, mirrored, mirrors[best, range(peers)], partials[best, range(peers)])


def sum_by_owner(by_packed_id: Array, partition_map: PartitionMap) -> Array:
    running = np.concatenate([[0], np.cumsum(_by_page(by_packed_id).sum(axis=1, dtype=np.int64))])
    sums: Array = np.diff(running[partition_map.firsts >> PAGE_BITS])
    return sums


def _by_page(by_packed_id: Array) -> Array:
    return by_packed_id.reshape(-1, 1 << PAGE_BITS)


@kernel
def _count_cut(senders: Array, first: int, size: int) -> int:
    count = np.uint32(0)
    for edge in range(len(senders)):
        count = np.uint32(count + (np.uint32(senders[edge] - first) >= np.uint32(size)))
    return int(count)


@kernel
def _copy_cut(
    first_local: int,
    end_local: int,
    starts: Array,
    senders: Array,
    weights: Array,
    cut_starts: Array,
    cut_senders: Array,
    cut_weights: Array,
    first: int,
    size: int,
) -> None:
    count = np.int64(cut_starts[first_local])
    for local in range(first_local, end_local):
        for edge in range(starts[local], starts[local + 1]):
            cut_senders[np.uint64(count)] = sender = senders[np.uint64(edge)]
            if len(weights):
                cut_weights[np.uint64(count)] = weights[np.uint64(edge)]
            count += np.uint64(sender - first) >= np.uint64(size)
        cut_starts[local + 1] = count


@kernel
def _choose(
    starts: Array,
    senders: Array,
    owners: Array,
    edges: Array,
    mirrored: Array,
    combined: Array,
    receivers: Array,
    by_peer: Array,
) -> None:
    """Decide each group, which is one receiver's edges from one peer, and count each row's combined groups.

    A group is combined if it has more edges than its quietest sender. Otherwise its senders are mirrored.
    """
    sizes, quietest, present = by_peer[0], by_peer[1], by_peer[2]
    for local in range(len(starts) - 1):
        first, end = np.int64(starts[local]), np.int64(starts[local + 1])
        if first == end:
            continue
        least = lowest = np.uint32(2**32 - 1)
        highest = np.uint32(0)
        for edge in range(first, end):
            sender = fetch_ahead(edges, senders, edge)
            least, lowest, highest = min(least, edges[sender]), min(lowest, sender), max(highest, sender)
        peer = owners[lowest >> PAGE_BITS]
        if peer == owners[highest >> PAGE_BITS]:  # one group, as is usual
            receivers[peer] += 1
            combined[local] = end - first > least
            if not combined[local]:
                for edge in range(first, end):
                    mirrored[senders[np.uint64(edge)]] = True
            continue
        groups = 0
        for edge in range(first, end):
            sender = senders[np.uint64(edge)]
            peer = owners[sender >> PAGE_BITS]
            if not sizes[peer]:
                present[groups], quietest[peer] = peer, edges[sender]
                groups += 1
            sizes[peer] += 1
            quietest[peer] = min(quietest[peer], edges[sender])
        for peer in present[:groups]:
            combined[local] += sizes[peer] > quietest[peer]
        if combined[local] < groups:
            for edge in range(first, end):
                sender = senders[np.uint64(edge)]
                peer = owners[sender >> PAGE_BITS]
                mirrored[sender] |= sizes[peer] <= quietest[peer]
        for peer in present[:groups]:
            receivers[peer] += 1
            sizes[peer] = 0


@kernel
def _count_partials(
    starts: Array,
    senders: Array,
    owners: Array,
    served: Array,
    combined: Array,
    partials: Array,
    counted_for: Array,
) -> None:
    """Count the combined groups that are still needed, because no mirror has `served` some sender."""
    for local in range(len(starts) - 1):
        left = np.int64(combined[local])
        for edge in range(starts[local], starts[local + 1]):
            if not left:
                break
            sender = fetch_ahead(served, senders, edge)
            if not served[sender] and counted_for[owners[sender >> PAGE_BITS]] != local:
                counted_for[owners[sender >> PAGE_BITS]] = local
                partials[owners[sender >> PAGE_BITS]] += 1
                left -= 1
