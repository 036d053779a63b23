"""Personalized PageRank near some seeds, by local push (also called forward push).

Its cost follows the seeds' neighbourhood and not the graph's size, because only vertices with enough to pass
on ever run. Each vertex counts the surfer's expected visits before a restart:

1. The seeds get their weights as first messages.
2. A vertex adds what it hears to its visits and to its *residual*, the visits that it has not passed on. Once
   that exceeds `epsilon` for each out-edge, it pushes it to its neighbours, damped. A surfer restarts at a
   dangling vertex, so nothing is pushed from there.
3. When no vertex pushes, the normalised visits are the scores, and the remaining residuals bound the error.
"""

from dataclasses import replace
from typing import Any, Unpack

import vertexflow as vf

from ..partial import finishing
from .accuracy import ROUNDING, check_damping, check_weights
from .distributions import distribution
from .whole_graph import pagerank

DEFAULT_EPSILON = 1e-7
WIDE = 100_000  # a query that has pushed along this many edges is no longer local
DENSE_SHARE = 16  # past one edge in this many, whole sweeps are cheaper than pushing further


class LocalPush(vf.Program):
    early = True

    damping: float = 0.85
    epsilon: float = DEFAULT_EPSILON
    tightened: bool = False  # whether the master step has lowered epsilon

    visits = vf.State(float)
    residual = vf.State(float, output=False)  # visits that it has not passed on
    message = vf.Message(float, combine="sum")
    all_visits = vf.Aggregator("sum", cumulative=True)
    all_residuals = vf.Aggregator("sum", cumulative=True)
    operations = vf.Aggregator("sum", int, cumulative=True)  # edges pushed along

    def compute(self, v: vf.Vertex) -> None:
        v.visits += v.message
        self.all_visits.add(v.message)
        if v.out_weight:
            residual = v.residual + v.message
            if residual > self.epsilon * v.out_degree:
                v.broadcast(self.damping * residual / v.out_weight)
                self.operations.add(v.out_degree)
                residual = 0.0
            self.all_residuals.add(residual - v.residual)
            v.residual = residual
        v.vote_to_halt()

    def along(self, message: float, weight: float) -> float:
        return message * weight

    def master(self) -> None:
        # Once a query covers the graph, the many small residuals would mostly have gone to its hubs, and
        # leaving them out can reorder a top ten. So the threshold is lowered, once.
        if self.operations.value > max(self.num_vertices, WIDE) and not self.tightened:
            self.epsilon, self.tightened = self.epsilon / 4, True


def push_bound(final: dict[str, Any], seeds: int) -> Any:
    """The L1 error of the normalised visits, from the totals of one run or, as arrays, of many."""
    damping = final["damping"]
    missing = damping * abs(final["all_residuals"]) / (1 - damping)
    # Each edge pushed rounds a few sums, none of which exceeds the total of the visits. An error then spreads
    # as a visit does, which multiplies it by at most 1 / (1 - damping).
    rounding = (32 * (final["operations"] + seeds) + 1024) * ROUNDING / (1 - damping)
    return 2 * missing / (final["all_visits"] + missing) + rounding


def check_push(graph: vf.Graph, damping: float, epsilon: float | None, tol: float | None) -> None:
    check_damping(damping)
    check_weights(graph)
    if epsilon is not None and tol is not None:
        raise vf.InputError("give either epsilon, the push threshold, or tol, the error to guarantee")
    for name, value in ("epsilon", epsilon), ("tol", tol):
        if value is not None and not 1e-300 < value < float("inf"):
            raise vf.InputError(f"{name} must be above 0, not {value}")


@vf.in_one_turn
def personalized_pagerank(
    graph: vf.Graph | vf.Engine,
    seeds: Any,
    *,
    damping: float = 0.85,
    epsilon: float | None = None,
    tol: float | None = None,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Rank the neighbourhood of some seeds by local push. It approximates `pagerank(seeds=...)`.

    The result is sparse, and its `error_bound` covers the vertices that it omits too.

    graph: a Graph, or an Engine that holds one.
    seeds: where the surfer restarts, as ids or as weights by id (see `vf.by_id`).
    damping: the probability of following a link.
    epsilon: no vertex is left with a residual above this times its degree. 1e-7 by default.
    tol: instead of `epsilon`, the L1 error to guarantee.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> chain = vf.Graph.from_edges(["a", "b", "x"], ["b", "c", "a"])
    >>> [(vertex, round(score, 3)) for vertex, score in personalized_pagerank(chain, ["a"]).top()]
    [('a', 0.389), ('b', 0.33), ('c', 0.281)]
    """
    held = vf.graph_of(graph)
    check_push(held, damping, epsilon, tol)
    indices, shares = distribution(held, seeds, "seed")
    start = dict(zip(held.ids_at(indices).tolist(), shares.tolist(), strict=True))
    with vf.engine_for(graph, options) as (engine, run_options):
        if tol is None:
            return _push(engine, start, damping, epsilon or DEFAULT_EPSILON, run_options)
        return _push_to_tol(engine, start, damping, tol, run_options)


def _push(
    engine: vf.Engine, start: dict[Any, float], damping: float, epsilon: float, options: Any
) -> vf.Result:
    def scores(visits: vf.Result, is_whole: bool) -> vf.Result:
        final = visits.final
        if not is_whole:
            # The residuals omit the visits that are still in messages. But a surfer makes at most
            # 1 / (1 - damping) visits in all, so take the residual that would account for all the rest.
            missing = max(0, 1 / (1 - damping) - final["all_visits"])
            final = final | {"all_residuals": missing * (1 - damping) / (damping or 1)}
        bound = push_bound(final, len(start))
        stats = visits.stats | {"converged": is_whole, "error_bound": bound, "damping": damping}
        return _positive(visits, visits.values / final["all_visits"], stats)

    program = LocalPush(damping=damping, epsilon=epsilon)
    return finishing(lambda: engine.run(program, start=start, sparse=True, **options), scores)


def _push_to_tol(
    engine: vf.Engine, start: dict[Any, float], damping: float, tol: float, options: Any
) -> vf.Result:
    """Lower the threshold until the bound holds, or until whole sweeps are the cheaper way."""
    short_runs = {name: value for name, value in options.items() if not name.startswith("checkpoint")}
    epsilon, stats = 1e-3, None
    while epsilon > ROUNDING:
        result = _push(engine, start, damping, epsilon, short_runs)
        stats = vf.add_stats(stats, result.stats)
        if stats["error_bound"] <= tol:
            return replace(result, stats=stats)
        if result.final["operations"] * DENSE_SHARE > engine.graph.num_edges:
            break
        epsilon /= 10
    result = pagerank(engine, seeds=start, damping=damping, tol=tol, **options)
    return _positive(result, result.fields["score"], vf.add_stats(stats, result.stats))


def _positive(result: vf.Result, scores: Any, stats: dict[str, Any]) -> vf.Result:
    """A sparse result of the scores that are above 0."""
    indices = result.indices
    if not scores.all():
        (kept,) = scores.nonzero()
        indices, scores = kept if indices is None else indices[kept], scores[kept]
    return replace(
        result, fields={"score": scores}, indices=indices, stats=stats, error_bound=stats["error_bound"]
    )
