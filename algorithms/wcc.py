"""Weakly connected components, each labelled with its smallest id.

Passing the smallest label around relabels a large component many times. So the component of the
best-connected vertex, usually most of the graph, is flooded once beforehand and labelled at the end.
"""

from dataclasses import replace
from typing import Unpack

import numpy as np

import vertexflow as vf

UNSEEN, FLOODED = -1, -2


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
        # A small world is flooded in a few whole sweeps. Anything else needs early delivery.
        self.early = self.superstep >= 16 or self.idle or not self.flooding
        if self.flooding and self.idle:
            self.flooding = False
            self.wake_all()


def wcc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Label each vertex with the smallest id that it is connected to, whatever the edges' direction.

    >>> wcc(vf.Graph.from_edges([2, 3, 8], [1, 2, 9])).to_dict()
    {1: 1, 2: 1, 3: 1, 8: 8, 9: 8}
    """
    held = vf.graph_of(graph)
    hub = held.ids_at([held.in_degree.argmax()] if held.num_vertices else [])
    result = vf.run(graph, Components(), start=hub, **options)
    labels = np.where(
        result.values == FLOODED, min(result.final["smallest_flooded"], held.num_vertices), result.values
    )
    return replace(result, fields={"component": held.ids[labels]})
