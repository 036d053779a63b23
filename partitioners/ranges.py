"""Give each worker a run of consecutive ids: nearly free, and good where close ids are close in the graph."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .balance import ALONE, SLACK, Owners, pour, split_evenly
from .work import shared_out


def by_range(graph: vf.Graph, workers: int, by_work: bool = True, peers: vf.Peers = ALONE) -> Owners:
    """Cut the vertices, in id order, into runs of equal work, or without `by_work`, of equal load."""

    def split(edges: NDArray[Any], offsets: NDArray[np.int64]) -> Owners:
        heaviest, total = (
            max(peers.gather(int(edges.max(initial=0)))) + 1,
            peers.total(offsets[-1] + len(edges)),
        )
        if heaviest > SLACK * total / workers:  # a hub may not fit its run
            return split_evenly(np.add(edges, 1, dtype=np.int64), workers, peers)
        return pour(lambda vertex: offsets.item(vertex) + vertex, len(edges), np.zeros(workers), peers)

    return shared_out(graph, workers, split, by_work, peers)
