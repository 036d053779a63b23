"""Give each worker a run of consecutive ids: nearly free, and good where close ids are close in the graph."""

from __future__ import annotations

import numpy as np

import vertexflow as vf

from .balance import SLACK, Owners, pour, split_evenly, vertex_loads


def by_range(graph: vf.Graph, workers: int) -> Owners:
    """Cut the vertices, in id order, into runs of equal load."""
    offsets, vertices = graph.in_offsets, graph.num_vertices
    if (
        int(graph.in_degree.max()) + 1 > SLACK * (offsets[-1] + vertices) / workers
    ):  # a hub may not fit its run
        return split_evenly(vertex_loads(graph), workers)
    return pour(lambda vertex: offsets.item(vertex) + vertex, vertices, np.zeros(workers))
