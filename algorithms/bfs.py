"""Breadth-first search: the fewest edges from a start vertex to each other vertex."""

import math
from typing import Any, Unpack

import numpy as np

import vertexflow as vf


class BreadthFirstSearch(vf.Program):
    order = "ascending"
    horizon: float = 0  # vertices further away wait for a later superstep
    stride: float = 1

    distance = vf.State(float, default=math.inf)
    untold = vf.State(bool, output=False)
    message = vf.Message(np.int32, combine="min", improving=True)

    def compute(self, v: vf.Vertex) -> None:
        hops = self.superstep if self.horizon == self.superstep else v.message
        if hops < v.distance:
            v.distance, v.untold = hops, True
        if v.distance > self.horizon:
            return
        if v.untold:
            v.broadcast(int(v.distance) + 1)
            v.untold = False
        v.vote_to_halt()
        if v.distance <= self.superstep:  # no shorter way can still be found
            v.retire()

    def master(self) -> None:
        # While the frontier of a deep graph is thin, take several levels in a superstep.
        thin = self.superstep >= 16 and self.active < 32_768
        self.stride = min(self.stride * 1.25, self.num_vertices) if thin else max(1, self.stride * 0.8)
        self.early, self.horizon = self.stride > 1, self.horizon + self.stride


def bfs(graph: vf.Graph | vf.Engine, start: Any, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Count the hops from a start vertex. An unreachable vertex has `inf`.

    >>> bfs(vf.Graph.from_edges(["a", "b", "d"], ["b", "c", "a"]), start="a").to_dict()
    {'a': 0.0, 'b': 1.0, 'c': 2.0, 'd': inf}
    """
    return vf.run(graph, BreadthFirstSearch(), start={start: 0}, **options)
