"""Hubs and authorities (HITS), by power iteration. Supersteps alternate between the two directions."""

import math
from dataclasses import replace
from typing import Unpack

import vertexflow as vf


class Hits(vf.Program):
    tol: float = 1e-9
    scale: float = 1.0  # of the scores being heard, so that none overflows

    authority = vf.State(float)
    hub = vf.State(float)
    message = vf.Message(float, combine="sum")
    total = vf.Aggregator("sum")
    change = vf.Aggregator("sum")

    def compute(self, v: vf.Vertex) -> None:
        score = v.message * self.scale if self.superstep else 1.0
        if self.superstep % 2:
            self.change.add(abs(score - v.authority))
            v.authority = score
        else:
            v.hub = score
        self.total.add(score)
        v.broadcast(score)

    def along(self, message: float, weight: float) -> float:
        return message * weight

    def master(self) -> None:
        total, on_authorities = self.total.value, self.superstep % 2 == 1
        if not 0 < total < math.inf or (
            on_authorities and self.superstep > 1 and self.change.value <= self.tol * total
        ):
            self.stop()
        else:
            self.scale = 1 / total
            self.direction = "out" if on_authorities else "in"


def hits(graph: vf.Graph | vf.Engine, tol: float = 1e-9, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Score authorities, which good hubs link to, and hubs, which link to good authorities.

    Each sums to 1. It stops when the authorities change by less than `tol` in L1, which is no bound on the
    error: that would take the graph's spectral gap.

    >>> scores = hits(vf.Graph.from_edges(["a", "b"], ["c", "c"]))
    >>> scores.to_dict(), scores.fields["hub"].tolist()
    ({'a': 0.0, 'b': 0.0, 'c': 1.0}, [0.5, 0.5, 0.0])
    """
    if not tol >= 1e-13:
        raise vf.InputError(f"tol must be at least 1e-13, which float64 can still resolve, not {tol}")
    result = vf.run(graph, Hits(tol=tol), **options)
    if not result.final["total"] < math.inf:
        raise vf.InputError("the weights are too large for HITS in float64: scale them down")
    return replace(
        result, fields={name: scores / (scores.sum() or 1) for name, scores in result.fields.items()}
    )
