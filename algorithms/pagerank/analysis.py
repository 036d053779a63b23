"""For understanding a ranking: the exact answer, the spider traps, and how two rankings differ."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import vertexflow as vf

from ..partial import algorithm
from .accuracy import ROUNDING, check_damping, step_rounding
from .distributions import restarts

MAX_EXACT_VERTICES = 10_000


@algorithm
def exact_pagerank(
    graph: vf.Graph | vf.Engine, *, damping: float = 0.85, seeds: Any = None, dangling: Any = "teleport"
) -> vf.Result:
    """PageRank by solving its linear system directly, for graphs of up to 10,000 vertices.

    The method is a dense LU factorisation. The bound comes from the residual of the solution.

    graph: a Graph, or an Engine that holds one.
    damping: the probability of following a link.
    seeds: where the surfer restarts, as ids or as weights by id (see `vf.by_id`). By default, anywhere.
    dangling: where it goes from a dead end: "teleport", "uniform", or weights by id.
    """
    from scipy.linalg import solve

    check_damping(damping)
    graph = vf.graph_of(graph)
    size = graph.num_vertices
    if size > MAX_EXACT_VERTICES:
        raise vf.InputError(
            f"an exact solve takes at most {MAX_EXACT_VERTICES:,} vertices, not {size:,}: use pagerank"
        )
    teleport, landing = (np.broadcast_to(part, size) for part in restarts(graph, seeds, dangling))
    rounding = step_rounding(graph, 1) + 2 * size * ROUNDING
    system = graph.to_scipy().toarray() / np.where(graph.out_weight, graph.out_weight, 1)[:, None]
    system[graph.out_weight == 0] = landing
    system *= -damping
    system[np.diag_indices(size)] += 1
    scores = np.maximum(solve(system.T, (1 - damping) * teleport), 0)
    bound = float(np.abs(scores @ system - (1 - damping) * teleport).sum() + rounding) / (1 - damping)
    stats = {"converged": True, "error_bound": bound, "damping": damping}
    return vf.Result(graph, {"score": scores}, stats, error_bound=bound)


class ClosedGroup(NamedTuple):
    ids: list[Any]
    rank: float


def closed_groups(ranking: vf.Result) -> list[ClosedGroup]:
    """The spider traps, with the rank that each holds, most first.

    A closed group is strongly connected, and no link leaves it. A dangling vertex is none, since the surfer
    leaves it, and nor is a whole graph.

    ranking: the scores to add up, on the graph to search.
    """
    from scipy.sparse.csgraph import connected_components

    graph, links = ranking.graph, ranking.graph.to_scipy()
    links.eliminate_zeros()
    count, groups = connected_components(links, connection="strong")
    sources, targets = (groups[ends] for ends in links.nonzero())
    closed = np.full(count, count > 1)
    closed[sources[sources != targets]] = closed[groups[graph.out_weight == 0]] = False
    (members,) = np.nonzero(closed[groups])
    members = members[groups[members].argsort(kind="stable")]
    scores = _for_every_vertex(ranking)
    parts = np.split(members, np.flatnonzero(np.diff(groups[members])) + 1) if len(members) else []
    found = [ClosedGroup(graph.ids_at(part).tolist(), float(scores[part].sum())) for part in parts]
    return sorted(found, key=lambda group: (-group.rank, group.ids))


class Move(NamedTuple):
    id: Any
    before: int  # its place in the baseline, from 1, with ties in id order
    after: int

    def __repr__(self) -> str:
        verb = "rose" if self.after < self.before else "fell" if self.after > self.before else "stayed"
        return f"<{self.id!r} {verb}: place {self.before} in the baseline, then {self.after}>"


@dataclass(frozen=True, repr=False)
class RankComparison:
    """Two rankings of the same vertices, in id order. `before` is the baseline, which `baseline` names."""

    ids: Any
    before: Any
    after: Any
    baseline: str

    @property
    def spearman(self) -> float:
        from scipy.stats import spearmanr

        return float(spearmanr(self.before, self.after).statistic)

    def overlap(self, k: int = 10) -> int:
        """How many vertices are in both top-k lists. Ties are in id order."""
        before, after = (np.argsort(-scores, kind="stable")[:k] for scores in (self.before, self.after))
        return len(np.intersect1d(before, after))

    def movers(self, k: int = 10, *, within: int = 50) -> list[Move]:
        """The k vertices whose place changed most, of those in the top `within` of either ranking."""
        before, after = (
            np.argsort(-scores, kind="stable").argsort() + 1 for scores in (self.before, self.after)
        )
        (near,) = np.nonzero(np.minimum(before, after) <= within)
        rows = near[np.argsort(-np.abs(before - after)[near], kind="stable")[:k]]
        return list(map(Move, self.ids[rows].tolist(), before[rows].tolist(), after[rows].tolist()))

    def __repr__(self) -> str:
        return (
            f"<RankComparison with {self.baseline} as the baseline: "
            f"Spearman {self.spearman:.4f}, {self.overlap()} in both top tens>"
        )


def compare_rankings(
    ranking: vf.Result | None = None,
    baseline: Any = None,
    *,
    before: Any = None,
    after: vf.Result | None = None,
) -> RankComparison:
    """Compare a ranking with a baseline, on the ids that both graphs have. Moves go from the baseline.

    For two dates, write `compare_rankings(before=old, after=new)`.

    ranking: the result whose places count as "after".
    baseline: the result, or the scores by id (see `vf.by_id`), whose places count as "before". By default,
        the ranking by in-degree.
    before: the same as `baseline`.
    after: the same as `ranking`.

    >>> old, new = (exact_pagerank(vf.Graph.from_edges(["a", "b"], [hub, hub])) for hub in "ab")
    >>> compare_rankings(before=old, after=new).movers()
    [<'a' fell: place 1 in the baseline, then 2>, <'b' rose: place 2 in the baseline, then 1>]
    """
    if (ranking is None) == (after is None) or (baseline is not None and before is not None):
        raise vf.InputError("give one ranking and at most one baseline, as in `before=old, after=new`")
    name = "the second ranking" if before is None else "the ranking `before`"
    ranking, baseline = after if ranking is None else ranking, before if baseline is None else baseline
    if not isinstance(ranking, vf.Result):
        raise vf.InputError("the later ranking must be a Result; only the baseline may be scores by id")
    graph, scores = ranking.graph, _for_every_vertex(ranking)
    if baseline is None:
        return RankComparison(graph.ids, graph.in_degree.astype(float), scores, "in-degree")
    if isinstance(baseline, vf.Result):
        there, earlier = baseline.graph.find(graph.ids), _for_every_vertex(baseline)
    else:
        here, values = vf.by_id(graph, baseline, "vertex of the baseline", expect="values", strict=False)
        there, earlier = np.full(graph.num_vertices, -1), np.asarray(values, float)
        there[here[here >= 0]] = np.flatnonzero(here >= 0)
        earlier = -earlier if ranking.order == "ascending" else earlier
    if not (shared := there >= 0).any():
        raise vf.InputError("the two rankings have no vertex in common")
    return RankComparison(graph.ids[shared], earlier[there[shared]], scores[shared], name)


def _for_every_vertex(ranking: vf.Result) -> Any:
    """Scores in id order, the highest best."""
    scores = np.asarray(ranking.dense().values, float)
    return -scores if ranking.order == "ascending" else scores
