"""Restreamed linear deterministic greedy (LDG): a few passes over the edges, and no need for telling ids.

Each vertex in turn joins the worker that holds most of its neighbours, discounted by how full that worker is.
Every pass starts with empty workers, but remembers where the pass before put the vertices still to come.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .balance import SLACK, Loads, Owners, rebalanced, vertex_loads
from .neighbours import neighbour_matrix


def by_ldg(graph: vf.Graph, workers: int, passes: int = 10) -> Owners:
    """Stream the vertices `passes` times, in id order."""
    matrix, loads = neighbour_matrix(graph), vertex_loads(graph)
    offsets, neighbours = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    owners = np.full(graph.num_vertices, -1, np.int32)
    for _ in range(passes):
        room = np.full(workers, int((1 + SLACK) * loads.sum() / workers))
        _stream(offsets, neighbours, matrix.data, loads, owners, room, np.zeros(workers, np.int64))
    return rebalanced(owners, loads, workers)


@vf.kernel
def _stream(
    offsets: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    edge_counts: NDArray[np.int32],
    loads: Loads,
    owners: Owners,
    room: Loads,
    votes: NDArray[np.int64],
) -> None:
    for vertex in range(len(owners)):
        for edge in range(offsets[vertex], offsets[vertex + 1]):
            if owners[neighbours[edge]] >= 0:
                votes[owners[neighbours[edge]]] += edge_counts[edge]
        best, best_score = 0, -1
        for worker in range(len(room)):
            score = votes[worker] * room[worker] if room[worker] >= loads[vertex] else 0
            if score > best_score or (score == best_score and room[worker] > room[best]):
                best, best_score = worker, score
            votes[worker] = 0
        owners[vertex] = best
        room[best] -= loads[vertex]
