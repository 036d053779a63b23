"""Give each worker a run of consecutive ids: nearly free, and good where close ids are close in the graph."""

from __future__ import annotations

import vertexflow as vf

from .balance import Owners, split_evenly, vertex_loads


def by_range(graph: vf.Graph, workers: int) -> Owners:
    """Cut the vertices, in id order, into runs of equal load."""
    return split_evenly(vertex_loads(graph), workers)
