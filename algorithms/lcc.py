"""Each vertex's local clustering coefficient, as LDBC Graphalytics defines it.

The method is triangle counting with degree ordering: each link is listed only by its end of lower degree, so
even a hub's list is short. It takes three supersteps:

1. INTRODUCE: every vertex broadcasts its degree and index.
2. TELL: it broadcasts the list of its neighbours of higher degree.
3. COUNT: in the lists that it hears, it counts the vertices that are its own neighbours too.

The engine stores a broadcast once, however many vertices hear it, so memory stays in proportion to the edges.
"""

from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm, finishing

INTRODUCE, TELL, COUNT = range(3)


class Clustering(vf.Program):
    direction: vf.Direction = "both"  # so a mutual neighbour is heard, and listed, twice
    simple = True

    clustering = vf.State(float)
    told_degree = vf.State(int, output=False)
    message = vf.Message(list[np.int32])
    chosen = vf.Scratch(np.int32, size=2)
    is_neighbor = vf.Scratch(np.uint8)

    def compute(self, v: vf.Vertex) -> None:
        if self.superstep == INTRODUCE:
            v.told_degree = v.degree
            v.broadcast((v.degree, v.index))
        elif self.superstep == TELL:
            v.broadcast(self.busier_ends(v))
        elif v.degree > 1:
            v.clustering = self.links_among_neighbors(v) / (v.degree * (v.degree - 1))
        if self.superstep == COUNT:
            v.vote_to_halt()

    def busier_ends(self, v: vf.Vertex) -> Any:
        """The neighbours of higher degree, and of higher index on a tie."""
        count = 0
        for other in v.messages:
            self.chosen[count] = other[1]  # kept only if the count goes up, which saves a branch
            count += int((other[0] > v.told_degree) | (other[0] == v.told_degree) & (other[1] > v.index))
        return self.chosen[:count]

    def links_among_neighbors(self, v: vf.Vertex) -> int:
        links = 0
        for neighbor in v.neighbors:
            self.is_neighbor[neighbor] = 1
        for ends in v.messages:
            for end in ends:
                links += int(self.is_neighbor[end])
        for neighbor in v.neighbors:
            self.is_neighbor[neighbor] = 0
        return links

    def master(self) -> None:
        self.direction = "neighbors"  # a list must reach each neighbour only once


@algorithm
def lcc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Find, for each vertex, the share of possible links among its neighbours that exist.

    graph: a Graph, or an Engine that holds one.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> lcc(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 1, 4], directed=False)).to_dict()
    {1: 1.0, 2: 1.0, 3: 0.3333333333333333, 4: 0.0}
    """
    return finishing(lambda: vf.run(graph, Clustering(), **options), _coefficients)


def _coefficients(result: vf.Result, is_whole: bool) -> vf.Result:
    # Nothing is known before the last superstep, and an undirected edge is a link each way.
    scale = np.nan if not is_whole else 1 if result.graph.directed else 2
    return result.map_parts(lambda part: {"clustering": part.values * scale})
