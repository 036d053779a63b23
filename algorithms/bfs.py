"""Breadth-first search: the fewest edges from a start vertex to each other vertex."""

import math
from typing import Any, Unpack

import vertexflow as vf


class BreadthFirstSearch(vf.Program):
    order = "ascending"

    distance = vf.State(float, default=math.inf)
    message = vf.Message(bool, combine="max")  # a message only wakes its receiver

    def compute(self, v: vf.Vertex) -> None:
        if v.distance == math.inf:
            v.distance = self.superstep
            v.broadcast(True)
        v.vote_to_halt()


def bfs(graph: vf.Graph | vf.Engine, start: Any, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Count the hops from a start vertex. An unreachable vertex has `inf`.

    >>> bfs(vf.Graph.from_edges(["a", "b", "d"], ["b", "c", "a"]), start="a").to_dict()
    {'a': 0.0, 'b': 1.0, 'c': 2.0, 'd': inf}
    """
    return vf.run(graph, BreadthFirstSearch(), start=[start], **options)
