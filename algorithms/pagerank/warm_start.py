"""First ranks from an earlier ranking, on a graph that may have changed since.

Scores are matched by id, and new vertices get their share of the teleport vector. The solvers converge from
any first ranks, so a warm start changes only the speed.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np

import vertexflow as vf

from .distributions import checked_weights

SCORE_NAMES = "score", "pagerank"  # the columns that `pagerank` and `rank` write, perhaps after labels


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


def earlier_scores(warm_start: Any, missing_ok: bool) -> tuple[Any, tuple[str, ...]]:
    """A warm start as scores by id, and notes. It is None if it names a file that may be missing, and is."""
    if isinstance(warm_start, str | os.PathLike):
        if Path(warm_start).expanduser().exists() or warm_start == "-":
            return vf.read_id_table(warm_start, prefer=SCORE_NAMES), ()
        if not missing_ok:
            raise vf.InputError(
                f"{warm_start}: no such file. To start cold without it, use `missing_ok=True`"
            )
        return None, (f"warm start: {warm_start} does not exist, so this run started cold",)
    if not hasattr(warm_start, "columns"):
        return warm_start, ()
    names = list(getattr(warm_start, "column_names", warm_start.columns))
    if len(names) == 1 and hasattr(warm_start, "iloc"):  # its index holds the ids
        return warm_start[names[0]], ()
    scores = [name for name in names if name in SCORE_NAMES] or names[1:]
    others = ["vertex"] if "vertex" in names else [name for name in names if name not in scores]
    if len(scores) != 1 or len(others) != 1:
        raise vf.InputError(
            "a warm start's table needs the columns 'vertex' and 'score', or just ids and then scores"
        )
    return (warm_start[others[0]], warm_start[scores[0]]), ()


def warm_ranks(engine: vf.Engine, earlier: Any, teleport: Any, landing: Any) -> tuple[Any, tuple[str, ...]]:
    """The first ranks, and a note on how many were known. New vertices get their share by `teleport`."""
    ranks, matched = _matched_by_id(engine.graph, earlier)
    if np.ndim(teleport) and np.ndim(landing):
        # A vertex that the surfer cannot reach must score exactly 0, and a first rank there would only fade.
        sources = engine.graph.ids_at(np.flatnonzero(teleport + landing)).tolist()
        ranks *= engine.run(Reachable(), start=dict.fromkeys(sources, 1.0)).values
    notes = (f"warm start: {matched:.1%} of the vertices matched",)
    if not ranks.any():
        return teleport, notes
    ranks = matched * ranks / ranks.sum() + (1 - matched) * teleport
    return ranks / ranks.sum(), notes


def _matched_by_id(graph: vf.Graph, earlier: Any) -> tuple[Any, float]:
    """The earlier scores in id order, scaled to at most 1, and the share of the vertices that have one."""
    role = "warm start vertex"
    indices, values = vf.by_id(graph, earlier, role, expect="values", strict=False)
    known = indices >= 0
    indices = indices[known]
    scores = checked_weights(graph, indices, np.asarray(values)[known], role)
    ranks = np.zeros(graph.num_vertices)
    ranks[indices] = scores / (scores.max(initial=0) or 1)
    return ranks, len(indices) / graph.num_vertices
