"""Weakly connected components, each labelled with its smallest id.

Passing the smallest label around relabels a large component many times. So the component of the
best-connected vertex, usually most of the graph, is flooded once beforehand and then labelled in one step.
"""

from typing import Unpack

import vertexflow as vf

UNSEEN, FLOODED = -1, -2


class Components(vf.Program):
    direction = "both"
    order = "id"
    early = True

    flooding: bool = True

    component = vf.State(vf.VertexIndex, default=UNSEEN)
    message = vf.Message(int, combine="min")
    smallest_flooded = vf.Aggregator("min", int, cumulative=True)

    def compute(self, v: vf.Vertex) -> None:
        if self.flooding:
            if v.component == UNSEEN:
                v.component = FLOODED
                self.smallest_flooded.add(v.index)
                v.broadcast(FLOODED)
        elif v.component == FLOODED:
            v.component = self.smallest_flooded.value
        elif v.component == UNSEEN or v.message < v.component:
            v.component = min(v.index, v.message)
            v.broadcast(v.component)
        v.vote_to_halt()

    def master(self) -> None:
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
    return vf.run(graph, Components(), start=hub, **options)
