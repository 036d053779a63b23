"""The orders in which networkx's sequential searches list their answers, for answers that a run has found.

Programs rely on them: on the nearest nodes coming first, or on strong components coming sinks first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .conversion import Converted, Indices


def settling_order(G: Converted, starts: list[int], distances: NDArray[Any], weight: Any) -> Indices:
    """The reached vertices, as breadth-first search and Dijkstra's algorithm settle them.

    That is by distance, and among equals by when a settled vertex first offered them that distance.
    """
    reached = np.flatnonzero(distances < np.inf)
    _, level_of, sizes = np.unique(distances[reached], return_inverse=True, return_counts=True)
    level = np.full(len(G), -1)
    level[reached] = level_of
    level[starts] = -1
    order, free = np.zeros(len(reached), np.int64), sizes.cumsum() - sizes
    order[: len(starts)] = starts
    free[0] = len(starts)
    _settle(G.offsets, G.arcs[1], G.arc_lengths(weight), np.ascontiguousarray(distances), level, free, order)
    return order


@vf.kernel
def _settle(
    offsets: Any, targets: Any, lengths: Any, distances: Any, level: Any, free: Any, order: Any
) -> None:
    """Give each vertex the next free place of its level. A placed or unreached vertex has the level -1."""
    for at in range(len(order)):
        vertex = order[at]
        for arc in range(offsets[vertex], offsets[vertex + 1]):
            target, length = targets[arc], lengths[arc] if len(lengths) else 1.0
            if level[target] >= 0 and distances[vertex] + length == distances[target]:
                order[free[level[target]]] = target
                free[level[target]] += 1
                level[target] = -1


def finishing_times(G: Converted) -> Indices:
    """When a depth-first search from each node in turn leaves each vertex."""
    times = np.zeros(len(G), np.int64)
    _search(G.offsets, G.arcs[1], np.full(len(G), -1), np.empty(len(G), np.int64), times)
    return times


@vf.kernel
def _search(offsets: Any, targets: Any, next_arc: Any, stack: Any, times: Any) -> None:
    """A vertex that has not been seen has the next arc -1."""
    time = 0
    for root in range(len(times)):
        if next_arc[root] >= 0:
            continue
        stack[0], next_arc[root], top = root, offsets[root], 0
        while top >= 0:
            vertex = stack[top]
            if next_arc[vertex] == offsets[vertex + 1]:
                times[vertex] = time
                time, top = time + 1, top - 1
                continue
            target = targets[next_arc[vertex]]
            next_arc[vertex] += 1
            if next_arc[target] < 0:
                top += 1
                stack[top], next_arc[target] = target, offsets[target]
