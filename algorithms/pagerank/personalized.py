"""Personalized PageRank for one set of seeds, by whichever method suits the query.

It begins with local push (local_push.py), at ever lower thresholds until the bound is small enough. A query
that has pushed for as long as a sweep of the whole graph takes is not local, and sweeps it instead.
So a local query costs only what it touches, and another wastes about one sweep.
"""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from ..partial import algorithm, finishing
from .accuracy import ROUNDING
from .distributions import distribution, known_seeds
from .local_push import (
    DEFAULT_EPSILON,
    BudgetedPush,
    LocalPush,
    check_push,
    is_within_budget,
    push_bound,
    push_budget,
)
from .sweeps import SAFE_DAMPING, SingleSweeps, is_clear_of_rounding, sweeps, visits_and_bound
from .whole_graph import pagerank

PUSHED_TOL = 1e-2  # without `tol`, a local push is good enough with this bound
SWEPT_TOL = 1e-4  # and sweeps go on to this one
EPSILON_PER_TOL = 1e-3  # a first guess at the threshold that proves `tol`

Start = tuple[Any, Any]  # the seeds' ids and shares


@algorithm
def personalized_pagerank(
    graph: vf.Graph | vf.Engine,
    seeds: Any,
    *,
    ignore_unknown: bool = False,
    damping: float = 0.85,
    epsilon: float | None = None,
    tol: float | None = None,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Rank the vertices as seen from some seeds: a quick approximation of `pagerank(seeds=...)`.

    It pushes while the query is local, and sweeps the whole graph when it is not. The result is sparse, and
    its `error_bound` covers the vertices that it omits too.

    graph: a Graph, or an Engine that holds one.
    seeds: where the surfer restarts, as ids or as weights by id (see `vf.by_id`).
    ignore_unknown: leave out the seeds that the graph lacks, instead of raising InputError.
    damping: the probability of following a link.
    epsilon: only push, until no vertex is left with a residual above this times its degree.
    tol: instead of `epsilon`, the L1 error to guarantee. By default 1e-2 for a push and 1e-4 for sweeps.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> chain = vf.Graph.from_edges(["a", "b", "x"], ["b", "c", "a"])
    >>> [(vertex, round(score, 3)) for vertex, score in personalized_pagerank(chain, ["a"]).top()]
    [('a', 0.389), ('b', 0.33), ('c', 0.281)]
    """
    held = vf.graph_of(graph)
    check_push(held, damping, epsilon, tol)
    seeds, notes = known_seeds(held, seeds, ignore_unknown)
    indices, shares = distribution(held, seeds, "seed")
    start = held.ids_at(indices), shares
    with vf.engine_for(graph, options) as (engine, run_options):
        if epsilon or (tol is None and run_options.get("checkpoint")):  # a checkpoint holds one run
            program = LocalPush(damping=damping, epsilon=epsilon or DEFAULT_EPSILON)
            result = _pushed(engine, program, start, run_options)
        else:
            result = _pushed_or_swept(engine, start, damping, tol, run_options)
    return replace(result, notes=(*notes, *result.notes)) if notes else result


def _pushed_or_swept(
    engine: vf.Engine, start: Start, damping: float, tol: float | None, options: Any
) -> vf.Result:
    short_runs = {name: value for name, value in options.items() if not name.startswith("checkpoint")}
    wanted, epsilon = (tol, tol * EPSILON_PER_TOL) if tol else (PUSHED_TOL, DEFAULT_EPSILON)
    budget, stats = push_budget(engine.graph), None
    while epsilon > ROUNDING and budget > len(start[0]):
        program = BudgetedPush(damping=damping, epsilon=epsilon, budget=budget)
        result = _pushed(engine, program, start, short_runs)
        stats, is_local = vf.add_stats(stats, result.stats), is_within_budget(result.final)
        if stats["error_bound"] <= wanted and (tol or is_local):
            return result if stats is result.stats else replace(result, stats=stats)
        budget = budget - result.final["operations"] if is_local else 0
        epsilon *= min(0.1, wanted / stats["error_bound"])
    return swept(engine, start, damping, tol or SWEPT_TOL, stats, options)


def swept(
    engine: vf.Engine, start: Start, damping: float, tol: float, before: Any, options: Any
) -> vf.Result:
    """One query by sweeps of the whole graph. `before` has the statistics of its pushes, if any."""

    def scores(ranks: vf.Result, is_whole: bool) -> vf.Result:
        stats, values = vf.add_stats(before, ranks.stats) | {"method": "sweeps"}, np.asarray(ranks.values)
        if "visits" in ranks.fields:
            (total,), (bound,) = visits_and_bound(ranks.final)
            stats |= {
                "converged": is_whole,
                "error_bound": float(bound) if total else 2.0,
                "damping": damping,
            }
            values = values[:, 0] / (total or 1)
        return _positive(ranks, values, stats)

    # At a low damping `pagerank` takes plain steps, and over-relaxed sweeps on one worker need half as many.
    may_relax = damping <= SAFE_DAMPING and engine.workers == 1 and not options.get("checkpoint")
    if may_relax and is_clear_of_rounding(engine.graph, damping, tol):
        program, lanes = sweeps(SingleSweeps, engine.graph, damping, tol), (start[0], start[1][:, None])
        return finishing(lambda: engine.run(program, start=lanes, **options), scores)
    return finishing(lambda: pagerank(engine, seeds=start, damping=damping, tol=tol, **options), scores)


def _pushed(engine: vf.Engine, program: LocalPush, start: Start, options: Any) -> vf.Result:
    damping = program.damping

    def scores(visits: vf.Result, is_whole: bool) -> vf.Result:
        final = visits.final
        if not is_whole:
            # The residuals omit the visits that are still in messages. But a surfer makes at most
            # 1 / (1 - damping) visits in all, so take the residual that would account for all the rest.
            missing = max(0, 1 / (1 - damping) - final["all_visits"])
            final = final | {"all_residuals": missing * (1 - damping) / (damping or 1)}
        bound = push_bound(final, len(start[0]))
        facts = {"converged": is_whole, "error_bound": bound, "damping": damping, "method": "push"}
        return _positive(visits, visits.values / final["all_visits"], visits.stats | facts)

    return finishing(lambda: engine.run(program, start=start, sparse=True, **options), scores)


def _positive(result: vf.Result, scores: Any, stats: dict[str, Any]) -> vf.Result:
    """A sparse result of the scores that are above 0."""
    indices = result.indices
    if not scores.all():
        kept = np.flatnonzero(scores > 0)
        indices, scores = kept if indices is None else indices[kept], scores[kept]
    return replace(
        result, fields={"score": scores}, indices=indices, stats=stats, error_bound=stats["error_bound"]
    )
