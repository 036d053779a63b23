"""Breadth-first search: the fewest edges from the start to each vertex.

A vertex that hears of a shorter way passes it on when the run reaches its distance. The engine does the rest.
In a small world each superstep is a level, pushed or pulled as in direction-optimizing BFS. In a deep graph,
such as a road map, it takes many levels in a superstep, and the keys stop one worker running far ahead of the
others.
"""

import math
from typing import Any, Unpack

import numpy as np

import vertexflow as vf


class BreadthFirstSearch(vf.Program):
    order = "ascending"
    relaxed_order = True

    distance = vf.State(float, default=math.inf)
    message = vf.Message(np.int32, combine="min", improving=True)

    def compute(self, v: vf.Vertex) -> None:
        if v.message < v.distance:
            v.distance = v.message
            v.schedule(v.distance)
        if v.is_due:
            v.broadcast(int(v.distance) + 1)
        v.vote_to_halt()


def bfs(graph: vf.Graph | vf.Engine, start: Any, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Count the hops from a start vertex. An unreachable vertex has `inf`.

    start: an id, or a list of ids. With several, the distance is from the nearest.

    >>> bfs(vf.Graph.from_edges(["a", "b", "d"], ["b", "c", "a"]), start="a").to_dict()
    {'a': 0.0, 'b': 1.0, 'c': 2.0, 'd': inf}
    """
    return vf.run(graph, BreadthFirstSearch(), start=at_distance_zero(graph, start), **options)


def at_distance_zero(graph: vf.Graph | vf.Engine, start: Any) -> dict[Any, int]:
    """A first message for each start vertex."""
    held = vf.graph_of(graph)
    indices = held.index_of(start, "start vertex")
    if not len(indices):
        raise vf.InputError("there must be at least one start vertex")
    return dict.fromkeys(held.ids_at(indices).tolist(), 0)
