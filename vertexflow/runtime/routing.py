"""Which values cross the cut. The receiving worker decides, from its own edges alone.

A cut edge is served in one of two ways. Its sender's owner *combines* it with the other edges to the same
receiver, and sends one value for that receiver. Or the receiver's owner *mirrors* the sender, and gets one
value for all of that sender's edges. Choosing edge by edge is a vertex cover of the cut.
"""

from typing import Literal, NamedTuple

import numpy as np

from vertexflow.native.kernel import kernel
from vertexflow.runtime.rows import Rows
from vertexflow.runtime.shard import PAGE_BITS, Array, Directory

Routing = Literal["auto", "combine", "mirror", "raw"]


class Plan(NamedTuple):
    edges: Array  # by position: its edges into this worker
    mirrored: Array  # by position
    mirrors: Array  # by peer: the senders mirrored from it
    partials: Array  # by peer: the combined values that it sends

    @property
    def values(self) -> Array:
        """By peer: the values that it sends in a superstep in which every vertex broadcasts."""
        values: Array = self.mirrors + self.partials
        return values


def plan_routes(rows: Rows, directory: Directory, worker: int, routing: Routing) -> Plan:
    """Plan the edges in `rows`, which lists the senders' positions for each vertex of `worker`."""
    peers, own = len(directory.sizes), directory.span(worker)
    edges = np.zeros(directory.firsts[-1], np.uint32)
    _count_senders(rows.ends, edges)
    senders = edges > 0
    senders[own] = False
    if routing == "mirror":
        return Plan(edges, senders, sum_by_owner(senders, directory), np.zeros(peers, np.int64))
    nobody = np.zeros_like(senders)
    if routing == "raw":
        return Plan(edges, nobody, np.zeros(peers, np.int64), sum_by_owner(edges * senders, directory))

    graph = rows.starts, rows.ends, directory.page_owners, own.start, own.stop
    hubs, receivers = np.zeros_like(senders), np.zeros(peers, np.int64)
    _find_hubs(*graph, edges, hubs, receivers, np.zeros(peers, np.int64))
    if routing == "combine":
        return Plan(edges, nobody, np.zeros(peers, np.int64), receivers)
    hubs[own] = True
    greedy, partials = np.zeros_like(senders), np.zeros(peers, np.int64)
    _cover(*graph, hubs, greedy, partials, np.full(peers, -1))
    greedy[own] = False

    # The greedy cover can lose to either pure way, so each pair of workers takes the best of the three.
    mirrors = np.stack(
        [np.zeros_like(partials), sum_by_owner(greedy, directory), sum_by_owner(senders, directory)]
    )
    partials = np.stack([receivers, partials, np.zeros_like(partials)])
    best = np.argmin(mirrors + partials, axis=0)
    pages = best[directory.page_owners, None]
    mirrored = np.where(pages == 1, _by_page(greedy), _by_page(senders) & (pages == 2)).ravel()
    return Plan(edges, mirrored, mirrors[best, range(peers)], partials[best, range(peers)])


def sum_by_owner(by_position: Array, directory: Directory) -> Array:
    running = np.concatenate([[0], np.cumsum(_by_page(by_position).sum(axis=1, dtype=np.int64))])
    sums: Array = np.diff(running[directory.firsts >> PAGE_BITS])
    return sums


def _by_page(by_position: Array) -> Array:
    return by_position.reshape(-1, 1 << PAGE_BITS)


def is_local(row: Array, first: int, end: int) -> bool:
    """Whether a row lies wholly in the positions from `first` to `end`. Compiled into kernels."""
    outside = False
    for at in range(len(row)):
        outside |= (row[at] < first) | (row[at] >= end)
    return not outside


@kernel
def _count_senders(senders: Array, edges: Array) -> None:
    for sender in senders:
        edges[sender] += 1


@kernel
def _find_hubs(
    starts: Array,
    senders: Array,
    owners: Array,
    first: int,
    end: int,
    edges: Array,
    hubs: Array,
    receivers: Array,
    in_row: Array,
) -> None:
    """Mark each sender that is the busier end of some cut edge, and count the receivers of each peer."""
    for slot in range(len(starts) - 1):
        row = senders[starts[slot] : starts[slot + 1]]
        if is_local(row, first, end):
            continue
        for sender in row:
            in_row[owners[sender >> PAGE_BITS]] += 1
        for sender in row:
            hubs[sender] |= edges[sender] >= in_row[owners[sender >> PAGE_BITS]]
        for at in range(min(len(row), len(in_row))):
            peer = at if len(row) >= len(in_row) else np.int64(owners[row[at] >> PAGE_BITS])
            receivers[peer] += in_row[peer] > 0
            in_row[peer] = 0
    if first < end:
        receivers[owners[first >> PAGE_BITS]] = 0


@kernel
def _cover(
    starts: Array,
    senders: Array,
    owners: Array,
    first: int,
    end: int,
    hubs: Array,
    mirrored: Array,
    partials: Array,
    combined_for: Array,
) -> None:
    """Combine for each receiver that the hubs leave uncovered, and mirror only the hubs still needed."""
    for slot in range(len(starts) - 1):
        row = senders[starts[slot] : starts[slot + 1]]
        if is_local(row, first, end):
            continue
        for sender in row:
            if not hubs[sender] and combined_for[owners[sender >> PAGE_BITS]] != slot:
                combined_for[owners[sender >> PAGE_BITS]] = slot
                partials[owners[sender >> PAGE_BITS]] += 1
        for sender in row:
            mirrored[sender] |= combined_for[owners[sender >> PAGE_BITS]] != slot
