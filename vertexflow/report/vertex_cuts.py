"""Vertex cuts, as GraphX and PowerGraph partition: baselines that are counted and never run.

A vertex cut gives each edge to a worker, and copies a vertex to every worker that has one of its edges. One
copy is the master. In a full superstep the master sends its value to each other worker that holds out-edges
of the vertex, and gets one partial sum from each that holds in-edges.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.graph import Graph
from vertexflow.report.estimate import superstep_stats
from vertexflow.system.shared_file import Array


def on_grid(sources: Array, targets: Array, degrees: Array, workers: int) -> Array:
    """The source picks a column of workers and the target a row in it, as in GraphX's EdgePartition2D."""
    height = math.ceil(workers / math.ceil(math.sqrt(workers)))
    random = np.random.default_rng(0)
    # The last column may be short, and is picked less often in proportion.
    first = (random.integers(workers, size=len(degrees)) // height * height)[sources]
    rows = random.integers(2**31, size=len(degrees))[targets]
    places: Array = first + rows % np.minimum(height, workers - first)
    return places


def by_degree(sources: Array, targets: Array, degrees: Array, workers: int) -> Array:
    """Degree-based hashing: an edge goes where its end with the smaller degree hashes to."""
    homes = np.random.default_rng(0).integers(workers, size=len(degrees))
    places: Array = homes[np.where(degrees[sources] < degrees[targets], sources, targets)]
    return places


def by_hdrf(sources: Array, targets: Array, degrees: Array, workers: int) -> Array:
    """High-degree (vertices are) replicated first: one greedy pass over the edges, with lambda = 1.

    The order is random, because edges that come grouped by vertex would all follow the first.
    """
    order, places = np.random.default_rng(0).permutation(len(sources)), np.empty(len(sources), np.int64)
    copies = np.zeros((len(degrees), -(-workers // 8)), np.uint8)
    _stream(sources, targets, order, np.zeros_like(degrees), copies, np.zeros(workers, np.int64), places)
    return places


VERTEX_CUTS: dict[str, Callable[[Array, Array, Array, int], Array]] = {
    "grid": on_grid,
    "dbh": by_degree,
    "hdrf": by_hdrf,
}


def estimate_vertex_cut(graph: Graph, name: str, workers: int, message_bytes: int) -> dict[str, Any]:
    """The statistics of one full superstep. Both ways of an undirected edge lie on one worker."""
    began, size = time.perf_counter(), graph.num_vertices
    sources, targets, _ = graph.edges()
    if not graph.directed:
        once = sources <= targets
        sources, targets = sources[once], targets[once]
    degrees = np.bincount(sources, minlength=size) + np.bincount(targets, minlength=size)
    places = VERTEX_CUTS[name](sources, targets, degrees, workers)
    seconds = time.perf_counter() - began
    if not graph.directed:
        back = sources != targets
        sources, targets = np.append(sources, targets[back]), np.append(targets, sources[back])
        places = np.append(places, places[back])

    # A copy is the number vertex * workers + worker.
    reading, summing = (_distinct(ends.astype(np.int64) * workers + places) for ends in (sources, targets))
    copies = _distinct(np.append(reading, summing))
    masters = pick_masters(copies, size, workers)
    pairs = np.append(
        masters[reading // workers] * workers + reading % workers,
        summing % workers * workers + masters[summing // workers],
    )
    values = np.bincount(pairs, minlength=workers**2).reshape(workers, workers)
    np.fill_diagonal(values, 0)
    work = np.bincount(masters, minlength=workers) + np.bincount(places, minlength=workers)
    stats = superstep_stats(graph, values, work, None, message_bytes)
    stats["seconds"]["partition"] = seconds
    isolated = int(np.count_nonzero(degrees == 0))
    return stats | {"partitioner": name, "replication": (len(copies) + isolated) / size if size else 1.0}


def pick_masters(copies: Array, size: int, workers: int) -> Array:
    """For each vertex, the worker of a random one of its sorted copies, or any worker if it has none."""
    draws = np.random.default_rng(1).integers(2**31, size=size)
    counts = np.bincount(copies // workers, minlength=size)
    has_copies = counts > 0
    draws[has_copies] = copies[
        (np.cumsum(counts) - counts)[has_copies] + draws[has_copies] % counts[has_copies]
    ]
    return draws % workers


def _distinct(numbers: Array) -> Array:
    numbers.sort()  # which is several times faster than the hashing in np.unique
    return numbers[np.flatnonzero(np.diff(numbers, prepend=-1))]


@kernel
def _stream(
    sources: Array, targets: Array, order: Array, seen: Array, copies: Array, held: Array, places: Array
) -> None:
    """`seen` and `held` count the edges so far by vertex and by worker. `copies` has a bit for each pair."""
    most = least = 0
    for edge in order:
        source, target = sources[edge], targets[edge]
        seen[source] += 1
        seen[target] += 1
        share = seen[source] / (seen[source] + seen[target])
        best, best_score = 0, -1.0
        for worker in range(len(held)):
            score = (most - held[worker]) / (1 + most - least)
            score += (2 - share) * (copies[source, worker >> 3] >> (worker & 7) & 1)
            score += (1 + share) * (copies[target, worker >> 3] >> (worker & 7) & 1)
            if score > best_score:
                best, best_score = worker, score
        places[edge] = best
        copies[source, best >> 3] |= 1 << (best & 7)
        copies[target, best >> 3] |= 1 << (best & 7)
        held[best] += 1
        most = least = held[best]
        for count in held:
            most, least = max(most, count), min(least, count)
