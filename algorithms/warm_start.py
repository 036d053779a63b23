"""First ranks from an earlier ranking, on a graph that may have changed since."""

from typing import Any

import numpy as np

import vertexflow as vf

from .distributions import check_weights_by_id, ids_and_weights


class Reachable(vf.Program):
    """Marks the vertices that a surfer can get to. It never follows an edge that weighs 0."""

    early = True

    reached = vf.State(bool)
    message = vf.Message(float, combine="max")

    def compute(self, v: vf.Vertex) -> None:
        if v.message > 0:
            v.reached = True
            v.broadcast(1.0)
            v.retire()
        else:
            v.vote_to_halt()

    def along(self, message: float, weight: float) -> float:
        return weight


def warm_ranks(engine: vf.Engine, earlier: Any, teleport: Any, landing: Any) -> tuple[Any, tuple[str, ...]]:
    """The first ranks, and a note on how many were known. New vertices get their share by `teleport`."""
    ranks, matched = _matched_by_id(engine.graph, earlier)
    if np.ndim(teleport) and np.ndim(landing):
        # Rank that starts out of the surfer's reach would only fade, and it must end as exactly 0.
        sources = engine.graph.ids_at(np.flatnonzero(teleport + landing)).tolist()
        ranks *= engine.run(Reachable(), start=dict.fromkeys(sources, 1.0)).values
    notes = (f"warm start: {matched:.1%} of the vertices matched",)
    if not ranks.any():
        return teleport, notes
    ranks = matched * ranks / ranks.sum() + (1 - matched) * teleport
    return ranks / ranks.sum(), notes


def _matched_by_id(graph: vf.Graph, earlier: Any) -> tuple[Any, float]:
    ids, scores = ids_and_weights(earlier, "warm start")
    if scores is None:
        raise vf.InputError("a warm start must be a result, a dict of scores by id, or an (ids, scores) pair")
    check_weights_by_id(ids, scores, "warm start vertex")
    same_graph = isinstance(earlier, vf.Result) and earlier.graph is graph and earlier.indices is None
    indices = np.arange(graph.num_vertices) if same_graph else graph.find(ids)
    ranks, matched = np.zeros(graph.num_vertices), np.zeros(graph.num_vertices, bool)
    ranks[indices[indices >= 0]] = scores[indices >= 0] / (scores.max(initial=0) or 1)
    matched[indices[indices >= 0]] = True
    return ranks, float(matched.mean())
