"""Core numbers, by peeling: level by level, remove every vertex with no more links left than the level."""

from typing import Unpack

import vertexflow as vf


class Cores(vf.Program):
    direction = "both"
    simple = True
    early = True

    level: int = 0
    least_seen: int = 2**62

    core = vf.State(int, default=-1)
    lost = vf.State(int, output=False)
    message = vf.Message(int, combine="sum")
    removed = vf.Aggregator("sum", int, cumulative=True)
    fewest_left = vf.Aggregator("min", int)

    def compute(self, v: vf.Vertex) -> None:
        v.lost += v.message
        if v.degree - v.lost > self.level:
            self.fewest_left.add(v.degree - v.lost)
            v.vote_to_halt()
        else:
            v.core = self.level
            v.broadcast(1)
            self.removed.add(1)
            v.retire()

    def master(self) -> None:
        self.least_seen = min(self.least_seen, self.fewest_left.value)
        if self.idle and self.removed.value < self.num_vertices:
            # Every survivor has reported its links since the level began, so the levels skipped are empty.
            self.level, self.least_seen = self.least_seen, 2**62
            self.wake_all()


def kcore(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Find each vertex's core number: the largest k for which it lies in a subgraph of least degree k.

    In a directed graph, a degree counts in- and out-links.

    >>> kcore(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 1, 4])).to_dict()
    {1: 2, 2: 2, 3: 2, 4: 1}
    """
    return vf.run(graph, Cores(), **options)
