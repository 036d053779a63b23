"""Core numbers, by peeling the graph in order of degree.

Each vertex waits for the run to reach its remaining degree. It is then removed, with the key that the run has
reached as its core number, and its neighbours each lose a link. They may fall due at the same key, so the run
moves on to the next only when that cascade has ended.
"""

from typing import Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm, finishing


class Cores(vf.Program):
    direction = "both"
    simple = True
    early = True

    core = vf.State(int, default=-1)
    lost = vf.State(int, output=False)  # links to vertices that have been removed
    message = vf.Message(int, combine="sum")

    def compute(self, v: vf.Vertex) -> None:
        v.lost += v.message
        v.schedule(v.degree - v.lost)
        if v.is_due:
            v.core = int(self.current_key)
            v.broadcast(1)
            v.retire()
        v.vote_to_halt()


@algorithm
def kcore(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Find each vertex's core number: the largest k for which it lies in a subgraph of least degree k.

    In a directed graph, a degree counts in- and out-links.

    >>> kcore(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 1, 4])).to_dict()
    {1: 2, 2: 2, 3: 2, 4: 1}
    """
    return finishing(lambda: vf.run(graph, Cores(), passes=2, **options), _known)


def _known(result: vf.Result, is_whole: bool) -> vf.Result:
    """A run that was cut short has NaN for the vertices that it had yet to remove."""
    if is_whole:
        return result
    return result.map_parts(lambda part: {"core": np.where(part.values < 0, np.nan, part.values)})
