"""Why a vertex ranks as it does: the links that its rank arrives by, and the vertices at which it begins.

`explain` reads the first off PageRank's own equation. `contributions` finds the second by reverse push, which
is local push (local_push.py) against the edges. Each vertex counts how often a surfer who starts there visits
the target before restarting. The target begins with one visit, and a vertex passes its residual on to those
that link to it, each of which takes the share of its surfers that come this way.
"""

import weakref
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from ..partial import algorithm
from .accuracy import ROUNDING, step_rounding
from .distributions import restarts
from .local_push import check_push
from .whole_graph import DEFAULT_TOL, pagerank

FIRST_EPSILON = 1e-3
SHARE_MISSED = 1e-3  # of the target's rank, unless `tol` is given
_rates: weakref.WeakKeyDictionary[vf.Graph, dict[Any, Any]] = weakref.WeakKeyDictionary()


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(vf.Table):
    """A row for each `vertex` that links here: the rank that it `supplies`, and that `share` of the whole."""

    rank: float = 0.0
    restarts: float = 0.0  # the share that no link supplies: restarts, and jumps from dead ends

    def _caption(self) -> str:
        return f"{self.notes[-1]} {super()._caption()}"


@algorithm
def explain(
    ranks: vf.Result | vf.Graph | vf.Engine,
    id: Any,
    *,
    damping: float | None = None,
    seeds: Any = None,
    **options: Unpack[vf.RunOptions],
) -> Explanation:
    """The in-links that supply a vertex's PageRank, largest first, and its share from restarts.

    ranks: the result of any PageRank, or a Graph or an Engine to rank first.
    id: the vertex to explain.
    damping: for a graph, the probability of following a link. 0.85 by default.
    seeds: for a graph, where the surfer restarts, as ids or as weights by id (see `vf.by_id`).
    options: for a graph, those of any run, such as `workers`: see `vf.RunOptions`.

    >>> links = vf.Graph.from_edges(["a", "a", "b", "c"], ["b", "c", "c", "a"])
    >>> why = explain(pagerank(links), "c")
    >>> [(vertex, round(share, 2)) for vertex, _, share in why.to_list()], round(why.restarts, 2)
    ([('b', 0.46), ('a', 0.41)], 0.13)
    """
    graph = ranks.graph if isinstance(ranks, vf.Result) else vf.graph_of(ranks)
    index = graph.index_of([id])[0]
    if not isinstance(ranks, vf.Result):
        ranks = pagerank(ranks, damping=0.85 if damping is None else damping, seeds=seeds, **options)
    elif damping is not None or seeds is not None or options:
        raise vf.InputError("a ranking already fixes its damping, seeds and options: give only it and an id")
    if "damping" not in ranks.stats:
        raise vf.InputError("only a PageRank can be explained: give the result of `pagerank`, or a graph")
    scores, edges = ranks.dense().values, slice(*graph.in_offsets[index : index + 2])
    sources, places = np.unique(graph.in_sources[edges], return_inverse=True)
    weights = np.bincount(places, None if graph.in_weights is None else graph.in_weights[edges])
    sources, weights = sources[weights > 0], weights[weights > 0]
    supplies = ranks.stats["damping"] * scores[sources] * (weights / graph.out_weight[sources])
    order, rank = np.argsort(-supplies, kind="stable"), float(scores[index])
    whole = max(rank, supplies.sum())  # within the ranking's error, the links may supply more than the rank
    shares = supplies / (whole or 1)
    from_restarts = float(1 - supplies.sum() / whole) if whole else 0.0
    columns = {"vertex": sources[order].astype(np.int64), "supplies": supplies[order], "share": shares[order]}
    note = f"{str(id)!r} has the rank {rank:.6g}, {from_restarts:.1%} of it from restarts."
    return Explanation(graph, columns, ("vertex",), ranks.stats, (*ranks.notes, note), rank, from_restarts)


class ReversePush(vf.Program):
    direction = "in"

    damping: float = 0.85
    epsilon: float = FIRST_EPSILON

    visits = vf.State(float)
    residual = vf.State(float, output=False)  # visits that it has not passed on
    message = vf.Message(float, combine="sum")
    heaviest = vf.Aggregator("max", cumulative=True)  # of a vertex's visits times the terms in their sum

    def compute(self, v: vf.Vertex) -> None:
        heard = v.message
        if self.superstep and heard:
            heard *= self.damping / v.out_weight
        v.visits += heard
        v.residual += heard
        self.heaviest.add(v.visits * (v.out_degree + 1))
        if v.residual > self.epsilon:
            v.broadcast(v.residual)
            v.residual = 0.0
        v.vote_to_halt()

    def along(self, message: float, weight: float) -> float:
        return message * weight


@algorithm
def contributions(
    graph: vf.Graph | vf.Engine,
    target: Any,
    *,
    damping: float = 0.85,
    seeds: Any = None,
    tol: float | None = None,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """How much of a vertex's PageRank begins at each vertex: that of the surfers who last restarted there.

    The contributions add up to the target's rank. The result is sparse, and its `error_bound` covers the
    vertices that it omits too. A jump from a dead end counts as a restart.

    graph: a Graph, or an Engine that holds one.
    target: the id of the vertex whose rank is traced.
    damping: the probability of following a link.
    seeds: where the surfer restarts, as ids or as weights by id (see `vf.by_id`). By default, anywhere.
    tol: the L1 error to guarantee. By default a thousandth of the target's rank.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> links = vf.Graph.from_edges(["a", "a", "b", "c"], ["b", "c", "c", "a"])
    >>> [(vertex, round(part, 2)) for vertex, part in contributions(links, "c").top()]
    [('c', 0.15), ('b', 0.13), ('a', 0.12)]
    """
    held = vf.graph_of(graph)
    check_push(held, damping, None, tol)
    held.index_of([target], "target")
    if options.get("checkpoint"):
        raise vf.InputError("a checkpoint holds one run, and contributions take several")
    teleport, _ = restarts(held, seeds, "teleport")
    rate = 0.0  # until it is known, nothing is traced

    def traced(visits: vf.Result, stats: Any, bound: float, converged: bool) -> vf.Result:
        indices = np.arange(held.num_vertices) if visits.indices is None else visits.indices
        parts = visits.values * rate * (teleport[indices] if np.ndim(teleport) else teleport)
        (kept,) = parts.nonzero()
        stats = stats | {"converged": converged, "error_bound": bound}
        return vf.Result(held, {"contribution": parts[kept]}, stats, indices[kept], error_bound=bound)

    try:
        with vf.engine_for(graph, options) as (engine, run_options):
            rate, rate_error = _restart_rate(engine, damping, teleport, tol, run_options)
            epsilon, stats = tol / 2 if tol else FIRST_EPSILON, None
            while True:
                program = ReversePush(damping=damping, epsilon=epsilon)
                visits = engine.run(program, start=([target], [1.0]), sparse=True, **run_options)
                stats = vf.add_stats(stats, visits.stats)
                found = float(traced(visits, stats, 1.0, False).values.sum())
                enough = max(found * SHARE_MISSED / 2, ROUNDING)  # the rank is at least what has been found
                if tol or epsilon <= enough:
                    break
                epsilon = max(enough, epsilon / 1000)
    except vf.NotConverged as stopped:  # no more than the target's whole rank is missing
        stopped.result = traced(stopped.result, stopped.result.stats, 1.0, False)
        raise
    rounding = 8 * ROUNDING * stats["supersteps"] * visits.final["heaviest"]
    bound = (epsilon * damping + rounding) * (1 + rate_error) + found * rate_error
    if tol and bound > tol:
        raise vf.InputError(
            f"tol must be at least {2.1 * (bound - tol / 2):.2g}, not {tol}: float64 cannot certify less"
        )
    return traced(visits, stats, bound, True)


def _restart_rate(
    engine: vf.Engine, damping: float, teleport: Any, tol: float | None, options: Any
) -> tuple[float, float]:
    """The share of the surfer's steps that are restarts, and the most that it can be off, relative to it.

    With dead ends it takes a whole PageRank, so that of a graph without seeds is kept for the next call.
    """
    graph, wanted = engine.graph, min(DEFAULT_TOL, (tol or 1) * (1 - damping) / 2)
    known = {} if np.ndim(teleport) else _rates.setdefault(graph, {})
    if (damping, wanted) not in known:
        rate, error = 1 - damping, 0.0
        if (dead_ends := graph.out_weight == 0).any():
            seeds = (graph.ids, teleport) if np.ndim(teleport) else None
            least = 2.1 * step_rounding(graph, engine.workers) / (1 - damping)
            ranks = pagerank(engine, damping=damping, seeds=seeds, tol=max(wanted, least), **options)
            rate += damping * float(ranks.values[dead_ends].sum())
            error = damping * ranks.stats["error_bound"] / (1 - damping)
        known[damping, wanted] = rate, error + 64 * ROUNDING
    return known[damping, wanted]  # type: ignore[no-any-return]
