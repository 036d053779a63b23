"""The vertices most related to each of many seeds: the top of each seed's personalized PageRank.

Each seed is one local push (see local_push.py). A push is so short that starting a run would cost more, so
`Engine.run_each` runs them back to back inside the workers and returns only each one's best vertices. With
`tol`, the queries whose bound is too large are then answered again, one at a time.
"""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .local_push import DEFAULT_EPSILON, LocalPush, check_push, personalized_pagerank, push_bound


@vf.in_one_turn
def related(
    graph: vf.Graph | vf.Engine,
    seeds: Any = None,
    *,
    top: int = 10,
    include_seed: bool = False,
    damping: float = 0.85,
    epsilon: float | None = None,
    tol: float | None = None,
    **options: Unpack[vf.RunOptions],
) -> vf.Answers:
    """For each seed, or each vertex, the `top` vertices by its personalized PageRank.

    graph: a Graph, or an Engine that holds one.
    seeds: the ids to answer for, each as a query of its own. By default, every vertex.
    top: how many vertices to list for each seed.
    include_seed: list the seed itself too.
    damping: the probability of following a link.
    epsilon: no vertex is left with a residual above this times its degree. 1e-7 by default.
    tol: instead of `epsilon`, the L1 error to guarantee for each seed.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> chain = vf.Graph.from_edges(["a", "b", "x"], ["b", "c", "a"])
    >>> [vertex for vertex, score in related(chain, ["a", "b"])["a"]]
    ['b', 'c']
    """
    held = vf.graph_of(graph)
    check_push(held, damping, epsilon, tol)
    if top < 1:
        raise vf.InputError(f"top must be at least 1, not {top}")
    distinct = held.ids if seeds is None else held.ids_at(vf.by_id(held, seeds, "seed", expect="ids").indices)
    with vf.engine_for(graph, options) as (engine, run_options):
        program = LocalPush(damping=damping, epsilon=epsilon or DEFAULT_EPSILON)
        found = engine.run_each(program, distinct, message=1.0, top=top + 1, **run_options)
        scores = found.values / found.final["all_visits"][found.queries]
        found = replace(found, values=scores, name="score", error_bounds=push_bound(found.final, 1))
        if tol is not None:
            found = _refined(engine, found, top + 1, {"damping": damping, "tol": tol, **run_options})

    # Each query kept one vertex more than `top`, so that its seed can be dropped.
    others = (found.indices != found.seeds[found.queries]) & (found.values > 0)
    lonely = len(found) - np.count_nonzero(np.bincount(found.queries[others]))
    (rows,) = np.nonzero(found.values > 0 if include_seed else others)
    queries = found.queries[rows]
    rows = rows[np.arange(len(rows)) - queries.searchsorted(queries) < top]
    return replace(
        found,
        queries=found.queries[rows],
        indices=found.indices[rows],
        values=found.values[rows],
        stats=found.stats
        | {"converged": True, "error_bound": found.error_bound, "seeds_reaching_nothing": int(lonely)},
        notes=(f"Seeds: {len(found):,}, of which {lonely:,} reach no other vertex.",),
    )


# The command line offers this as `ppr --each`.
personalized_pagerank.each = related  # type: ignore[attr-defined]


def _refined(engine: vf.Engine, found: vf.Answers, top: int, settings: dict[str, Any]) -> vf.Answers:
    """Answer again, one at a time, the queries whose bound is above `tol`."""
    assert found.error_bounds is not None
    bounds, stats = found.error_bounds.copy(), found.stats
    kept = bounds[found.queries] <= settings["tol"]
    parts = [(found.queries[kept], found.indices[kept], found.values[kept])]
    for query in np.flatnonzero(bounds > settings["tol"]):
        result = personalized_pagerank(engine, engine.graph.ids_at([found.seeds[query]]), **settings)
        ids, best = zip(*result.top(top), strict=True)
        parts.append((np.full(len(ids), query), engine.graph.index_of(ids), np.array(best)))
        bounds[query], stats = result.error_bound, vf.add_stats(stats, result.stats, overlay=True)
    queries, indices, scores = map(np.concatenate, zip(*parts, strict=True))
    rows = queries.argsort(kind="stable")
    stats.pop("residuals", None)
    return replace(
        found,
        queries=queries[rows],
        indices=indices[rows],
        values=scores[rows],
        error_bounds=bounds,
        stats=stats,
    )
