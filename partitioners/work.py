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

from .balance import SLACK, Loads, Owners, is_balanced, vertex_loads

_TOLERANCE = 0.12  # routing evens out this much more cheaply than other owners would
_SAMPLES_A_WORKER, _MOST_SAMPLES = 2**12, 2**18

Split = Callable[[NDArray[Any], NDArray[np.int64]], Owners]  # from each vertex's edges, and their offsets


def shared_out(graph: vf.Graph, workers: int, split: Split, by_work: bool) -> Owners:
    """Split by in-edges. If a sample shows uneven work, split by work, and move hubs to even the in-edges."""
    owners, size, edges = split(graph.in_degree, graph.in_offsets), graph.num_vertices, graph.in_offsets[-1]
    if workers == 1 or not (by_work and edges):
        return owners
    count = min(_SAMPLES_A_WORKER * workers, _MOST_SAMPLES)
    sources, targets = vf.sample_edges(graph, count)
    walkers = np.where(graph.in_degree[targets] > graph.out_degree[sources], sources, targets)
    some = owners[:: size // count + 1]
    work = np.bincount(some, minlength=workers) * (size / len(some))
    work += np.bincount(owners[walkers], minlength=workers) * (edges / len(walkers))
    if work.max() <= (1 + _TOLERANCE) * work.mean():
        return owners

    # The sampled edges before each vertex, scaled up to all edges.
    before = (np.arange(len(walkers) + 1) * (edges / len(walkers))).astype(np.int64)
    gaps: NDArray[Any] = np.diff(np.sort(walkers).astype(np.int64), prepend=-1, append=size)
    offsets = np.repeat(before, gaps)
    evened, loads = split(np.diff(offsets), offsets), vertex_loads(graph)
    del offsets
    _move_hubs(evened, loads, workers)
    return evened if is_balanced(evened, loads, workers) else owners


def _move_hubs(owners: Owners, loads: Loads, workers: int) -> None:
    """Even out the loads with the heaviest vertices. Others walk a hub's edges, so moving it costs little."""
    held = np.bincount(owners, loads, workers)
    most = (1 + 0.9 * SLACK) * held.mean()
    movable = np.flatnonzero((loads > loads.mean()) & (held > most)[owners])
    lightness = 2**16 - 1 - np.minimum(loads[movable], 2**16 - 1)
    _move(movable[np.argsort(lightness.astype(np.uint16), kind="stable")], loads, owners, held, most)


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
