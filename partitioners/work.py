"""Split by the work that workers will really do, where that differs from their in-edges.

A cut edge is combined at its source's owner or mirrored at its target's, whichever sends fewer values. As a
rule, that makes it work for its end with the smaller degree. So a worker that holds hubs has less work than
in-edges, and one that holds their neighbours has more.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .balance import SLACK, Loads, Owners, held_by_workers, is_balanced, vertex_loads

_TOLERANCE = 0.12  # routing evens out this much more cheaply than other owners would
_SAMPLES_A_WORKER, _MOST_SAMPLES = 2**12, 2**18

Split = Callable[[NDArray[Any], NDArray[np.int64]], Owners]  # from each vertex's edges, and their offsets


def shared_out(graph: vf.Graph, workers: int, split: Split, by_work: bool, peers: vf.Peers) -> Owners:
    """Split by in-edges. If a sample shows uneven work, split by work, and move hubs to even the in-edges."""
    owners, own = split(graph.in_degree, graph.in_offsets), graph.num_vertices
    first, size, edges = peers.before(own), peers.total(own), peers.total(graph.in_offsets[-1])
    if workers == 1 or not (by_work and edges):
        return owners

    def at(values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
        """`values[indices]`, where each rank has the values of its own vertices."""
        found, here = (
            np.empty(len(indices), values.dtype),
            np.flatnonzero((indices >= first) & (indices < first + own)),
        )
        for places, theirs in peers.gather((here, values[indices[here] - first])):
            found[places] = theirs
        return found

    count = min(_SAMPLES_A_WORKER * workers, _MOST_SAMPLES)
    sources, targets = vf.sample_edges(graph, count, peers)
    walkers = np.where(at(graph.in_degree, targets) > at(graph.out_degree, sources), sources, targets)
    some = at(owners, np.arange(0, size, size // count + 1))
    work = np.bincount(some, minlength=workers) * (size / len(some))
    work += np.bincount(at(owners, walkers), minlength=workers) * (edges / len(walkers))
    if work.max() <= (1 + _TOLERANCE) * work.mean():
        return owners

    # The sampled edges before each vertex, scaled up to all edges.
    before = (np.arange(len(walkers) + 1) * (edges / len(walkers))).astype(np.int64)
    walkers = np.sort(walkers).astype(np.int64) - first
    start, stop = walkers.searchsorted([0, own])
    gaps: NDArray[Any] = np.diff(walkers[start:stop], prepend=-1, append=own)
    offsets = np.repeat(before[start : stop + 1] - before[start], gaps)
    evened, loads = split(np.diff(offsets), offsets), vertex_loads(graph)
    del offsets
    _move_hubs(evened, loads, workers, peers)
    return evened if is_balanced(evened, loads, workers, peers) else owners


def _move_hubs(owners: Owners, loads: Loads, workers: int, peers: vf.Peers) -> None:
    """Even out the loads with the heaviest vertices. Others walk a hub's edges, so moving it costs little."""
    held = held_by_workers(owners, loads, workers, peers)
    most = (1 + 0.9 * SLACK) * held.mean()
    movable = np.flatnonzero((loads > held.sum() / peers.total(len(loads))) & (held > most)[owners])
    lightness = (2**16 - 1 - np.minimum(loads[movable], 2**16 - 1)).astype(np.uint16)

    # The heaviest go to the first rank, and so on. Then the ranks move them in turn.
    heavier = np.cumsum(peers.total(np.bincount(lightness, minlength=2**16)))
    deal = peers.deal((heavier * peers.count // (heavier[-1] + 1)).astype(np.uint8)[lightness])
    lightness, hub_loads, hub_owners = map(deal.send, (lightness, loads[movable], owners[movable]))

    def move(held: NDArray[Any]) -> NDArray[Any]:
        _move(np.argsort(lightness, kind="stable"), hub_loads, hub_owners, held, most)
        return held

    peers.in_turn(move, held)
    owners[movable] = deal.reply(hub_owners)


@vf.kernel
def _move(vertices: NDArray[np.intp], loads: Loads, owners: Owners, held: NDArray[Any], most: float) -> None:
    for vertex in vertices:
        if held[owners[vertex]] > most:
            to = 0
            for worker in range(len(held)):
                to = worker if held[worker] < held[to] else to
            if held[to] + loads[vertex] <= most:
                held[owners[vertex]] -= loads[vertex]
                held[to] += loads[vertex]
                owners[vertex] = to
