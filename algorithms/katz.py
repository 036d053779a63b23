"""Katz centrality: the walks that end at each vertex, where one of `k` edges counts `alpha ** k`.

Superstep `k` adds the term for walks of `k` edges. All that the later terms add is this same series begun
from that term instead of from `beta`, which is scaled so that the largest is 1. So once no vertex's term
exceeds `tol`, no score is wrong by more than that share of what it would be if every `beta` were the largest.
"""

import math
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm, finishing
from .sums import length

_DIVERGED = 1e100

if TYPE_CHECKING:
    _Beta = Any
else:
    _Beta = float  # the command line reads this annotation, and takes one number


class Katz(vf.Program):
    may_change_on_resume = ("max_iterations",)

    alpha: float = 0.1
    tol: float = 1e-9
    max_iterations: int = 10_000

    beta = vf.Input(float)
    score = vf.State(float)
    message = vf.Message(float, combine="sum")
    largest_term = vf.Aggregator("max")

    def compute(self, v: vf.Vertex) -> None:
        term = v.message if self.superstep else v.beta
        v.score += term
        self.largest_term.add(abs(term))
        v.broadcast(self.alpha * term)

    def along(self, message: float, weight: float) -> float:
        return message * weight

    def master(self) -> None:
        if not self.tol < self.largest_term.value < _DIVERGED or self.superstep >= self.max_iterations:
            self.stop()


@algorithm
def katz(
    graph: vf.Graph | vf.Engine,
    alpha: Annotated[float, "What each further edge of a walk multiplies it by."] = 0.1,
    *,
    beta: Annotated[_Beta, "The score that every vertex has of its own."] = 1.0,
    normalized: Annotated[bool, "Scale the scores to a Euclidean length of 1."] = True,
    tol: Annotated[float, "The share of its value by which a score may be wrong."] = 1e-9,
    max_iterations: int = 10_000,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Score each vertex by the walks that end at it, the longer the less.

    A score is `beta` plus `alpha` times the weighted sum of the scores that link to it. `alpha` must be less
    than one over the largest eigenvalue of the adjacency matrix.

    beta: one number, or a number for each vertex (see `vf.by_id`). A vertex that is left out has 0.

    >>> katz(vf.Graph.from_edges(["a", "b"], ["b", "c"]), alpha=0.5, normalized=False).to_dict()
    {'a': 1.0, 'b': 1.5, 'c': 1.75}
    """
    if not (isinstance(alpha, Real) and 0 <= alpha < math.inf):
        raise vf.InputError(f"alpha must be one finite number, at least 0, not {alpha!r}")
    shares, largest = _own_scores(vf.graph_of(graph), beta)
    if not 0 < tol < 1:
        raise vf.InputError(f"tol must lie between 0 and 1, not {tol}")

    def scaled(result: vf.Result, _: bool) -> vf.Result:
        term = result.final["largest_term"]
        if not term < _DIVERGED:
            growth = min(term, 1e300) ** (1 / (result.stats["supersteps"] - 1))
            raise vf.InputError(
                f"Katz centrality diverges at alpha={alpha:g}, which must be less than one over the largest "
                f"eigenvalue: try {alpha / growth / 2:.1g}"
            )
        scale = 1 / length(result, lambda part: part.values) if normalized else largest
        return result.map_parts(lambda part: {"score": part.values * scale})

    program = Katz(alpha=alpha, beta=shares, tol=tol, max_iterations=max_iterations)
    result = finishing(lambda: vf.run(graph, program, **options), scaled)
    if result.final["largest_term"] > tol:
        cause = "lower alpha, or raise max_iterations"
        raise vf.NotConverged(f"Katz did not converge in {max_iterations:,} iterations: {cause}", result)
    return result


def _own_scores(graph: vf.Graph, beta: Any) -> tuple[Any, float]:
    """Each vertex's `beta` as a share of the largest, and that largest."""
    if isinstance(beta, Real):
        if not 0 < float(beta) < math.inf:
            raise vf.InputError(f"beta must be finite and above 0, not {beta}")
        return 1.0, float(beta)
    indices, values = vf.by_id(graph, beta, "vertex of beta", expect="values")
    scores = np.zeros(graph.num_vertices)
    try:
        scores[indices] = values
    except (TypeError, ValueError):
        raise vf.InputError("each vertex's beta must be a number") from None
    if not 0 < (largest := float(np.abs(scores).max())) < math.inf:
        raise vf.InputError("every beta must be finite, and at least one must differ from 0")
    return scores / largest, largest
