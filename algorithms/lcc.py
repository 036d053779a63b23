"""The local clustering coefficient, as LDBC Graphalytics defines it.

Each vertex broadcasts its list of out-neighbours. The engine stores a broadcast once, however many vertices
hear it, so memory stays in proportion to the edges even around hubs.
"""

from typing import Any, Unpack

import numpy as np

import vertexflow as vf


def count_shared(first: Any, second: Any) -> int:
    """How many items two ascending arrays share. A hub's long list is searched, never walked."""
    if len(first) * 8 < len(second):
        return count_found(first, second)
    if len(second) * 8 < len(first):
        return count_found(second, first)
    shared = i = j = 0
    while i < len(first) and j < len(second):
        a, b = first[i], second[j]
        shared += int(a == b)
        i += int(a <= b)
        j += int(b <= a)
    return shared


def count_found(few: Any, many: Any) -> int:
    found = 0
    for item in few:
        at, width = 0, len(many)
        while width > 1:
            half = width // 2
            at += half if many[at + half] <= item else 0
            width -= half
        found += int(many[at] == item)
    return found


class Clustering(vf.Program):
    direction = "neighbors"
    simple = True

    clustering = vf.State(float)
    message = vf.Message(list[np.int32])

    def compute(self, v: vf.Vertex) -> None:
        if self.superstep == 0:
            v.broadcast(v.out_neighbors)
        elif v.degree > 1:
            links = 0
            for targets in v.messages:
                links += count_shared(targets, v.neighbors)
            v.clustering = links / (v.degree * (v.degree - 1))
        v.vote_to_halt()


def lcc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Find, for each vertex, the share of possible links among its neighbours that exist.

    >>> lcc(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 1, 4], directed=False)).to_dict()
    {1: 1.0, 2: 1.0, 3: 0.3333333333333333, 4: 0.0}
    """
    return vf.run(graph, Clustering(), **options)
