"""Weakly connected components, each labelled with its smallest id.

The method is minimum-label propagation after one flood. Passing the smallest label around would relabel a
large component many times, and in most real graphs one component holds nearly every vertex. So:

1. Flood from the vertex with the most in-edges. Each vertex reached runs once and retires, and an aggregator
   finds the smallest of them.
2. Wake the rest. Each takes the smallest index that it has heard of, and passes every improvement on.
"""

from dataclasses import replace
from typing import Unpack

import numpy as np

import vertexflow as vf

from .partial import finishing

UNSEEN, FLOODED = -1, -2  # labels that are no index


class Components(vf.Program):
    direction = "both"
    order = "id"

    flooding: bool = True

    component = vf.State(np.int32, default=UNSEEN)  # an index
    message = vf.Message(np.int32, combine="min", improving=True)
    smallest_flooded = vf.Aggregator("min", int, cumulative=True)

    def compute(self, v: vf.Vertex) -> None:
        if self.flooding:
            v.component = FLOODED
            self.smallest_flooded.add(v.index)
            v.broadcast(FLOODED)
            v.retire()
            return
        if v.component == UNSEEN or v.message < v.component:
            v.component = min(v.index, v.message)
            v.broadcast(v.component)
        v.vote_to_halt()

    def master(self) -> None:
        # A graph of small diameter is flooded in a few supersteps, which are fastest without early delivery.
        # On long paths, early delivery saves a superstep for each hop.
        self.early = self.superstep >= 16 or self.idle or not self.flooding
        if self.flooding and self.idle:
            self.flooding = False
            self.wake_all()


def wcc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Label each vertex with the smallest id that it is connected to, whatever the edges' direction.

    graph: a Graph, or an Engine that holds one.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> wcc(vf.Graph.from_edges([2, 3, 8], [1, 2, 9])).to_dict()
    {1: 1, 2: 1, 3: 1, 8: 8, 9: 8}
    """
    held = vf.graph_of(graph)
    hub = held.ids_at([held.in_degree.argmax()] if held.num_vertices else [])
    return finishing(lambda: vf.run(graph, Components(), start=hub, **options), _labelled)


def _labelled(result: vf.Result, is_whole: bool) -> vf.Result:
    """Ids for labels. In a partial result, a vertex that has heard nothing yet is labelled with its own."""
    graph, labels = result.graph, result.fields["component"]
    labels = np.where(labels == FLOODED, min(result.final["smallest_flooded"], graph.num_vertices), labels)
    if not is_whole:
        everywhere = replace(result, fields={"component": labels}).dense().fields["component"]
        labels = np.where(everywhere == UNSEEN, np.arange(graph.num_vertices), everywhere)
        result = replace(result, indices=None, omitted={})
    return replace(result, fields={"component": graph.ids[labels]})
