"""Eigenvector centrality: each score is proportional to the weighted sum of the scores that link to it.

A directed graph takes power iteration from equal scores. Each vertex keeps a share of its last score, or the
scores would circle for ever on a periodic graph. In an undirected graph the eigenvector is a singular vector
too, so `hits` finds it, with a method that close eigenvalues do not hold up.
"""

from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .hits import check_tol, hits
from .partial import algorithm, finishing
from .sums import length

KEPT = 0.25


class Eigenvector(vf.Program):
    tol: float = 1e-9

    score = vf.State(float)  # they sum to 1
    message = vf.Message(float, combine="sum")
    sent = vf.Aggregator("sum")  # over all edges, which tends to the eigenvalue
    change = vf.Aggregator("sum")

    def compute(self, v: vf.Vertex) -> None:
        heard = v.message / self.sent.value if self.superstep else 1 / self.num_vertices
        self.change.add(abs(heard - v.score))
        v.score = KEPT * v.score + (1 - KEPT) * heard if self.superstep else heard
        self.sent.add(v.score * v.out_weight)
        v.broadcast(v.score)

    def along(self, message: float, weight: float) -> float:
        return message * weight

    def master(self) -> None:
        if not self.sent.value or (self.superstep and self.change.value <= self.tol):
            self.stop()


@algorithm
def eigenvector(
    graph: vf.Graph | vf.Engine, tol: float = 1e-9, **options: Unpack[vf.RunOptions]
) -> vf.Result:
    """Score each vertex by the scores of those that link to it. The scores have a Euclidean length of 1.

    tol: stop when the scores, scaled to sum to 1, change by less than this in L1. It bounds no error.

    >>> star = vf.Graph.from_edges([0, 0, 0, 0], [1, 2, 3, 4], directed=False)
    >>> eigenvector(star).values.round(4).tolist()
    [0.7071, 0.3536, 0.3536, 0.3536, 0.3536]
    """
    check_tol(tol)
    if vf.graph_of(graph).directed:
        return finishing(lambda: vf.run(graph, Eigenvector(tol=tol), **options), _of_length_one)
    return finishing(lambda: hits(graph, tol, **options), _of_length_one)


def _of_length_one(result: vf.Result, _: bool) -> vf.Result:
    """Hubs and authorities are added, as in a bipartite graph they lie on either side of the answer."""
    names = result.each_part(lambda part: list(part.fields))[0]
    lengths = {name: length(result, lambda part: part.fields[name]) for name in names}  # noqa: B023

    def added(part: vf.Part) -> dict[str, Any]:
        terms = [part.fields[name] / size for name, size in lengths.items() if size]
        return {"score": np.sum(terms, axis=0) if terms else np.ones(len(part.values))}

    scores = result.map_parts(added)
    size = length(scores, lambda part: part.values)
    return scores.map_parts(lambda part: {"score": part.values / size})
