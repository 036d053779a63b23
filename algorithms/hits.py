"""Hub and authority scores (HITS): the leading singular vectors of the weighted adjacency matrix.

The method is power iteration, which needs only the matrix's products with a vector, one a superstep:

- In an odd superstep, a vertex's authority becomes the weighted sum of the hub scores that link to it.
- In an even one, its hub score becomes the weighted sum of the authorities that it links to.

The master step turns the direction round, and divides by the last total so that scores neither grow nor fade.
Most graphs converge within POWER_STEPS. On the others, lanczos.py goes on from there.
"""

import math
from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .lanczos import refine
from .partial import algorithm, finishing
from .sums import total

# Scores are about as large as the weights, so messages are about their square, which float64 must hold.
_ORDINARY_WEIGHTS = 1e-50, 1e50
POWER_STEPS = 64  # a graph that needs more converges so slowly that the two passes of Lanczos are quicker


class Hits(vf.Program):
    tol: float = 1e-9
    scale: float = 1.0  # one over the last superstep's total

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
        is_done = self.change.value <= self.tol * total or self.superstep > POWER_STEPS
        if not 0 < total < math.inf or (on_authorities and self.superstep > 1 and is_done):
            self.stop()
        else:
            self.scale = 1 / total
            self.direction = "out" if on_authorities else "in"


class RescaledHits(Hits):
    """HITS for extreme weights, at the cost of a division on every edge."""

    unit: float = 1.0

    def along(self, message: float, weight: float) -> float:
        return message * (weight / self.unit)


@algorithm
def hits(graph: vf.Graph | vf.Engine, tol: float = 1e-9, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Score authorities, which good hubs link to, and hubs, which link to good authorities.

    Each sums to 1, unless the graph has no links.

    graph: a Graph, or an Engine that holds one.
    tol: stop when the authorities change by less than this in L1. It is no bound on the error, which would
        take the graph's spectral gap.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> scores = hits(vf.Graph.from_edges(["a", "b"], ["c", "c"]))
    >>> scores.to_dict(), scores.fields["hub"].tolist()
    ({'a': 0.0, 'b': 0.0, 'c': 1.0}, [0.5, 0.5, 0.0])
    """
    check_tol(tol)
    held = vf.graph_of(graph)
    heaviest = 1.0
    if held.weighted:
        heaviest = float(max(held.out_weight[span].max(initial=0) for span in held.spans()) or 1)
    is_ordinary = _ORDINARY_WEIGHTS[0] <= heaviest <= _ORDINARY_WEIGHTS[1]

    def run() -> vf.Result:
        with vf.phases(graph, **options) as phases:
            final = phases.run(Hits(tol=tol) if is_ordinary else RescaledHits(tol=tol, unit=heaviest)).final
            if final["change"] > tol * final["total"] > 0:
                refine(phases, tol, heaviest)
            return phases.result("authority", "hub").map_parts(lambda part: part.fields, final=final)

    return finishing(run, _normalised)


def check_tol(tol: float) -> None:
    if not tol >= 1e-13:
        raise vf.InputError(f"tol must be at least 1e-13, which float64 can still resolve, not {tol}")


def _normalised(result: vf.Result, is_whole: bool) -> vf.Result:
    sums = {name: total(result, lambda part: part.fields[name]) for name in ("authority", "hub")}  # noqa: B023

    def scores(part: vf.Part) -> dict[str, Any]:
        if sums["authority"]:
            return {name: part.fields[name] / (whole or 1) for name, whole in sums.items()}
        # Either there are no links, or the run stopped at its first guess, which is that all are equal.
        hub = part.fields["hub"]
        return {name: np.zeros_like(hub) if is_whole else hub / (sums["hub"] or 1) for name in sums}

    return result.map_parts(scores)
