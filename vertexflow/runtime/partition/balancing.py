"""Shares the work out among the workers, by choosing which cut edges to combine.

A combined edge is walked by its sender's owner, and a mirrored one by its receiver's. So the plan that sends
the fewest values can leave one worker with far more than its share. If it does, each pair of workers gets a
dial that runs from combining all its edges to mirroring all of them:

1. A receiver gives each remote sender a *level*. A dial at `d` mirrors the senders whose level is below `d`.
2. It counts the values and the moved edges at every position of each peer's dial.
3. Worker 0 sets each dial to its fewest values. It then turns those of overloaded workers, beginning with the
   turns that add the fewest values for each edge shed, until all are within LIMIT or the budget is spent.
"""

from typing import NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead
from vertexflow.edges.csr import CSR
from vertexflow.runtime.partition.compacting import RUN_BITS
from vertexflow.runtime.partition.partition_map import PAGE_BITS, PartitionMap
from vertexflow.runtime.partition.routing import Plan
from vertexflow.runtime.transport.base import Transport, exchange_arrays
from vertexflow.system.shared_file import Array

LIMIT = 1.10  # on the most work that one worker has, over the mean
BUDGET = 1.25  # on the values sent, over the fewest that the dials allow
_PRICES = np.append(0, np.geomspace(2**-10, 2**4, 29))  # values for each edge shed
_MOST_SWEEPS = 16  # at one price


class Dials(NamedTuple):
    """One receiver's choices. The counts are by peer and position, and the last position mirrors all."""

    edges: Array  # by packed id: its cut edges into this worker
    levels: Array  # by packed id
    mirrors: Array
    partials: Array
    moved: Array  # the edges that the peer combines

    @property
    def values(self) -> Array:
        return np.asarray(self.mirrors + self.partials)

    def plan(self, positions: Array, partition_map: PartitionMap) -> Plan:
        """The plan with each peer's dial at its place in `positions`."""
        by_page = self.levels.reshape(-1, 1 << PAGE_BITS) < positions[partition_map.page_owners, None]
        mirrored, at = by_page.ravel() & (self.edges > 0), (range(len(positions)), positions)
        return Plan(self.edges, mirrored, self.mirrors[at].astype(int), self.partials[at].astype(int))


def is_uneven(work: Array) -> bool:
    return bool(work.max() > LIMIT * work.mean())


def balanced_plan(
    cut: CSR, edges: Array, load: int, partition_map: PartitionMap, transport: Transport
) -> Plan:
    """All workers call it together. `edges` is that of any plan, and `load` the work if no edge moves."""
    worker, workers = transport.worker, transport.workers
    dials = count_dials(cut, edges, partition_map)
    counts = np.array([load]), dials.values.ravel(), dials.moved.ravel()
    told = exchange_arrays(transport, [counts, *[[part[:0] for part in counts]] * (workers - 1)])
    positions = np.zeros((workers, 0), int)
    if worker == 0:
        loads, values, moved = (np.concatenate(parts) for parts in zip(*told, strict=True))
        positions = set_dials(
            loads, values.reshape(workers, workers, -1), moved.reshape(workers, workers, -1)
        )
    (own,) = exchange_arrays(transport, [[row] for row in positions])[0]
    return dials.plan(own, partition_map)


def count_dials(cut: CSR, edges: Array, partition_map: PartitionMap) -> Dials:
    peers = len(partition_map.sizes)
    count = min(256, max(8, 2**19 // peers**2))  # of levels: many dials need few positions each
    levels = np.full(len(edges), count - 1, np.uint8)
    graph = cut.offsets, cut.neighbors[: cut.offsets[-1]], partition_map.page_owners, edges, levels
    _rank_senders(*graph, count, np.zeros(peers, np.int64), np.zeros(peers))
    mirrors, kept, groups = counts = np.zeros((3, peers, count + 1), np.uint32)
    _count_by_position(*graph, mirrors, kept, groups, *np.zeros((2, peers + 1), np.int64))
    np.cumsum(counts, axis=2, out=counts)
    return Dials(edges, levels, mirrors, groups[:, -1:] - groups, kept[:, -1:] - kept)


def set_dials(loads: Array, values: Array, moved: Array) -> Array:
    """The position of each dial. `values` and `moved` are by receiver, sender and position.

    `loads` is each worker's work if no edge moves. The values never exceed those of either pure routing.
    """
    cheapest, fewest = values.argmin(axis=2), int(values.min(axis=2).sum())
    spare = min(int(BUDGET * fewest), int(values[..., 0].sum()), int(values[..., -1].sum())) - fewest
    moving = np.take_along_axis(moved, cheapest[..., None], axis=2)[..., 0].astype(np.int64)

    def turned(most: int) -> tuple[Array, int]:
        positions, work = cheapest.copy(), loads + moving.sum(axis=0) - moving.sum(axis=1)
        _turn(values, moved, positions, work, most, spare, _PRICES)
        return positions, int(work.max())

    goal = int(LIMIT * loads.mean())
    positions, reached = turned(goal)
    # All wait for the slowest worker, so if that one stays overloaded, relieving the others wastes values.
    thrifty, also_reached = turned(reached) if reached > goal else (positions, reached)
    return thrifty if also_reached <= reached else positions


@kernel
def _rank_senders(
    starts: Array,
    senders: Array,
    owners: Array,
    edges: Array,
    levels: Array,
    count: int,
    sizes: Array,
    shares: Array,
) -> None:
    """Give each sender the lowest level of its groups. A group is one receiver's edges from one peer.

    Mirroring a group saves its one value, and costs its share of each sender's, which is 1 / that sender's
    edges. Its level follows the net cost for each of its edges. That lies between -1 and 1, mostly near 0.
    """
    # Senders of equal cost get several levels, so that a dial can part them. Those follow a sender's place in
    # its run, which `compacting.py` keeps.
    spread = max(1, min(count // 32, 1 << RUN_BITS))
    for local in range(len(starts) - 1):
        for edge in range(starts[local], starts[local + 1]):
            sender = fetch_ahead(edges, senders, edge)
            peer = owners[sender >> PAGE_BITS]
            shares[peer] = (shares[peer] if sizes[peer] else 0) + 1 / edges[sender]
            sizes[peer] += 1
        for sender in senders[starts[local] : starts[local + 1]]:
            peer = owners[sender >> PAGE_BITS]
            if sizes[peer]:  # the group's first edge turns its share into its level
                cost = (shares[peer] - 1) / sizes[peer]
                shares[peer] = (1 + np.copysign(np.sqrt(abs(cost)), cost)) / 2 * (count - spread)
                sizes[peer] = 0
            levels[sender] = min(levels[sender], np.int64(shares[peer]) + (sender & (spread - 1)))


@kernel
def _count_by_position(
    starts: Array,
    senders: Array,
    owners: Array,
    edges: Array,
    levels: Array,
    mirrors: Array,
    kept: Array,
    groups: Array,
    highest: Array,
    present: Array,
) -> None:
    """Count senders, their edges and whole groups, by peer and by the first position that mirrors them."""
    for sender in range(len(edges)):
        if edges[sender]:
            mirrors[owners[sender >> PAGE_BITS], levels[sender] + 1] += 1
            kept[owners[sender >> PAGE_BITS], levels[sender] + 1] += edges[sender]
    for local in range(len(starts) - 1):
        peers = 0
        for edge in range(starts[local], starts[local + 1]):
            sender = fetch_ahead(levels, senders, edge)
            present[peers] = peer = owners[sender >> PAGE_BITS]
            peers += not highest[peer]
            highest[peer] = max(highest[peer], levels[sender] + 1)
        for peer in present[:peers]:
            groups[peer, highest[peer]] += 1
            highest[peer] = 0


@kernel
def _turn(
    values: Array, moved: Array, positions: Array, work: Array, most: int, spare: int, prices: Array
) -> None:
    """Turn dials until no worker has more work than `most`, adding at most `spare` values.

    A turn may overload the other worker, which then passes work on, but leaves it below where this one was.
    """
    for price in prices:
        for _ in range(_MOST_SWEEPS):
            turns = 0
            for worker in range(len(work)):
                for dial in range(2 * len(work)):
                    if work[worker] <= most:
                        break
                    # A worker sheds edges by mirroring fewer as a receiver, or combining fewer as a sender.
                    other, step = dial >> 1, 1 if dial & 1 else -1
                    receiver, sender = (other, worker) if step > 0 else (worker, other)
                    at = positions[receiver, sender]
                    for to in range(at + step, values.shape[2] if step > 0 else -1, step):
                        shed = abs(np.int64(moved[receiver, sender, to]) - moved[receiver, sender, at])
                        cost = np.int64(values[receiver, sender, to]) - values[receiver, sender, at]
                        if work[other] + shed >= work[worker]:
                            break
                        if shed and cost <= min(price * shed, spare):
                            positions[receiver, sender], spare = to, spare - cost
                            work[worker] -= shed
                            work[other] += shed
                            turns += 1
                            break
            if not turns:
                break
