"""The local clustering coefficient, as LDBC Graphalytics defines it.

A link is told of only by its end of lower degree, so even a hub's list is short. Each vertex broadcasts that
list, and counts in the lists that it hears the links whose other end is its neighbour too. The engine stores
a broadcast once, however many vertices hear it, so memory stays in proportion to the edges.
"""

from typing import Any, Unpack

import numpy as np

import vertexflow as vf

INTRODUCE, TELL, COUNT = range(3)


def count_among(lists: Any, neighbors: Any) -> int:
    """How many items of the lists are in the ascending array `neighbors`."""
    least, span = int(neighbors[0]), int(neighbors[-1] - neighbors[0]) + 1
    items = found = 0
    for ends in lists:
        items += len(ends)
    if span > 256 * items:  # clearing a flag for each index would take longer than searching
        for ends in lists:
            for end in ends:
                found += int(neighbors[min(np.searchsorted(neighbors, end), len(neighbors) - 1)] == end)
        return found
    flags = np.zeros(span + 1, np.uint8)  # the last stands for every index outside the span
    for neighbor in neighbors:
        flags[neighbor - least] = 1
    for ends in lists:
        for end in ends:
            found += int(flags[min((int(end) - least) & 0xFFFFFFFF, span)])
    return found


class Clustering(vf.Program):
    direction: vf.Direction = "both"  # so a mutual neighbour is heard, and listed, twice
    simple = True

    clustering = vf.State(float)
    told_degree = vf.State(int, output=False)
    message = vf.Message(list[np.int32])

    def compute(self, v: vf.Vertex) -> None:
        if self.superstep == INTRODUCE:
            v.told_degree = v.degree
            v.broadcast((v.degree, v.index))
        elif self.superstep == TELL:
            v.broadcast([other[1] for other in v.messages if (other[0], other[1]) > (v.told_degree, v.index)])
        elif v.degree > 1:
            v.clustering = count_among(v.messages, v.neighbors) / (v.degree * (v.degree - 1))
        if self.superstep == COUNT:
            v.vote_to_halt()

    def master(self) -> None:
        self.direction = "neighbors"


def lcc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Find, for each vertex, the share of possible links among its neighbours that exist.

    >>> lcc(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 1, 4], directed=False)).to_dict()
    {1: 1.0, 2: 1.0, 3: 0.3333333333333333, 4: 0.0}
    """
    result = vf.run(graph, Clustering(), **options)
    result.values[:] *= 1 if result.graph.directed else 2  # an undirected edge is a link each way
    return result
