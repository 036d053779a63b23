"""The vertices most related to each of many seeds: the top of each seed's personalized PageRank.

`Engine.run_each` runs the queries back to back inside the workers, and returns only each one's best vertices.
A query is *settled* once its bound shows that no other vertex belongs in its top. Until then it goes through
ever dearer methods:

1. Local push (local_push.py), on a budget. A few of the seeds go first. If most of those overrun the budget,
   the graph is a small world, and the others get only enough to finish in a small component.
2. Push at lower thresholds, for as long as it keeps within the budget.
3. Sweeps of the whole graph (sweeps.py), with sixteen queries to a sweep. A few are solved one by one.
4. Sweeps to a far smaller error.
"""

from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from ..partial import algorithm
from .accuracy import ROUNDING, check_tol
from .distributions import known_seeds
from .local_push import (
    DEFAULT_EPSILON,
    LEAST_BUDGET,
    BudgetedPush,
    LocalPush,
    check_push,
    is_within_budget,
    push_bound,
    push_budget,
)
from .personalized import EPSILON_PER_TOL, personalized_pagerank, swept
from .sweeps import SingleSweeps, Sweeps, is_clear_of_rounding, sweep_rounding, sweeps, visits_and_bound

NEAR_TIE = 0.01  # a vertex that is left out may beat the last one listed by this share of its score
FIRST_TOL = 2e-5  # of sweeps. It settles nearly every query
LAST_TOL = 1e-9  # it settles any query, such as one that reaches fewer vertices than are asked for
SCOUTS = 8  # the seeds that go first
FEW = 3  # up to this many queries are swept sooner one by one than in lanes


@algorithm
def related(
    graph: vf.Graph | vf.Engine,
    seeds: Any = None,
    *,
    top: int = 10,
    among: Any = None,
    exclude_neighbors: bool = False,
    include_seed: bool = False,
    ignore_unknown: bool = False,
    damping: float = 0.85,
    epsilon: float | None = None,
    tol: float | None = None,
    **options: Unpack[vf.RunOptions],
) -> vf.Answers:
    """For each seed, or each vertex, the `top` vertices by its personalized PageRank.

    By default it works on each seed until its top is certain, apart from scores within 1% of each other.

    graph: a Graph, or an Engine that holds one.
    seeds: the ids to answer for, each as a query of its own, or "left" or "right". By default, every vertex.
    top: how many vertices to list for each seed.
    among: the only ids to list, a boolean array in id order, or "left" or "right" of a bipartite graph.
    exclude_neighbors: list no vertex that the seed has an edge to, such as a film that a user has rated.
    include_seed: list the seed itself too.
    ignore_unknown: leave out the ids in `seeds` and `among` that the graph lacks, instead of raising.
    damping: the probability of following a link.
    epsilon: only push, until no vertex is left with a residual above this times its degree.
    tol: instead of `epsilon`, the L1 error to guarantee for each seed.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> likes = vf.Graph.from_edges(["ann", "bob", "bob"], ["Alien", "Alien", "Brazil"], bipartite=True)
    >>> [film for film, score in related(likes, "left", among="right", exclude_neighbors=True)["left:ann"]]
    ['right:Brazil']
    """
    held = vf.graph_of(graph)
    check_push(held, damping, epsilon, tol)
    if top < 1:
        raise vf.InputError(f"top must be at least 1, not {top}")
    if tol is not None:
        check_tol(tol, damping, 1.001 * sweep_rounding(held))
    seeds, notes = known_seeds(held, seeds, ignore_unknown, expect="ids")
    among, more_notes = known_seeds(held, among, ignore_unknown, "candidate", "ids")
    indices = np.arange(held.num_vertices) if seeds is None else _indices(held, seeds, "seed")
    if not len(indices):
        raise vf.InputError("there must be at least one seed")
    if among is not None and not isinstance(among, str):  # an iterator could be read only once
        among = held.ids_at(_indices(held, among, "candidate"))
    with vf.engine_for(graph, options) as (engine, run_options):
        asked = {"among": among, "exclude_neighbors": exclude_neighbors, **run_options}
        queries = _Queries(engine, indices, top, include_seed, damping, tol, asked)
        if epsilon:
            queries.attempt(LocalPush(damping=damping, epsilon=epsilon), np.arange(len(indices)))
        else:
            queries.push()
            queries.sweep()
    return queries.answers((*notes, *more_notes))


# The command line offers this as `ppr --each`.
personalized_pagerank.each = related  # type: ignore[attr-defined]


def _indices(graph: vf.Graph, given: Any, role: str) -> Any:
    indices = vf.by_id(graph, given, role, expect="ids").indices
    if not len(indices):
        raise vf.InputError(f"there must be at least one {role}")
    return indices


class _Queries:
    """Each query's latest answer. A query is known by its place among the seeds."""

    def __init__(
        self,
        engine: vf.Engine,
        seeds: Any,
        top: int,
        include_seed: bool,
        damping: float,
        tol: float | None,
        options: dict[str, Any],
    ) -> None:
        self._engine, self._seeds, self._top, self._include_seed = engine, seeds, top, include_seed
        self._damping, self._tol, self._options = damping, tol, options
        self._bounds = np.full(len(seeds), np.inf)
        self._needed = np.zeros(len(seeds))  # the bound that would settle it
        self._is_swept, self._reaches_any = np.zeros(len(seeds), bool), np.zeros(len(seeds), bool)
        self._latest = np.zeros(len(seeds), int)  # the attempt whose rows count
        self._rows: list[tuple[Any, Any, Any]] = []  # by attempt: each row's query, vertex and score
        self._stats: dict[str, Any] | None = None

    def push(self) -> None:
        count, budget = len(self._seeds), push_budget(self._engine.graph)
        first = self._tol * EPSILON_PER_TOL if self._tol else DEFAULT_EPSILON
        epsilons = np.full(count, first)  # the threshold that a query tries next, or 0 for none
        scouts = np.arange(0, count, -(-count // SCOUTS))
        self._push(scouts, epsilons, budget)
        if 2 * np.count_nonzero((epsilons[scouts] == 0) & ~self._is_settled(scouts)) > len(scouts):
            budget = LEAST_BUDGET
        while (highest := epsilons.max()) > ROUNDING:
            self._push(np.flatnonzero(epsilons == highest), epsilons, budget)

    def _push(self, queries: Any, epsilons: Any, budget: int) -> None:
        """Push these queries, which share a threshold, and give each its next one."""
        epsilon = float(epsilons[queries[0]])
        final = self.attempt(BudgetedPush(damping=self._damping, epsilon=epsilon, budget=budget), queries)
        goes_on = is_within_budget(final) & ~self._is_settled(queries)
        # Halving gives exact numbers, so that many queries come to share a threshold.
        steps = np.ceil(np.log2(2 * self._bounds[queries] / self._needed[queries]) / 3)
        epsilons[queries] = np.where(goes_on, epsilon / 8.0 ** np.clip(steps, 1, 4), 0)

    def sweep(self) -> None:
        for tol in [self._tol] if self._tol else [FIRST_TOL, LAST_TOL]:
            (queries,) = np.nonzero(self._bounds > np.maximum(self._needed, tol * self._is_swept))
            graph = self._engine.graph
            # A store's vertices stay in its workers, and so must the choice of their top.
            if len(queries) <= FEW and not graph.store and is_clear_of_rounding(graph, self._damping, tol):
                for query in queries.tolist():
                    self._solve(query, tol)
            elif len(queries):
                program = sweeps(Sweeps, graph, self._damping, tol)
                if len(queries) <= FEW or not self._engine.fits(program):
                    program = sweeps(SingleSweeps, graph, self._damping, tol)
                self.attempt(program, queries)
        if self._tol and (worst := self._bounds.max()) > self._tol:
            raise vf.InputError(f"tol must be at least {worst * 1.05:.2g}: float64 certified no less")

    def _solve(self, query: int, tol: float) -> None:
        """Answer one query as `personalized_pagerank` would, whose solver follows the graph's structure."""
        graph, seed, options = self._engine.graph, self._seeds[query : query + 1], dict(self._options)
        among, start = options.pop("among"), graph.ids_at(seed)
        barred = set(graph.neighbors(start[0]) if options.pop("exclude_neighbors") else ())
        options.pop("progress", None)  # which counts queries here
        ranks = swept(self._engine, (start, np.ones(1)), self._damping, tol, None, options)
        best = {v: score for v, score in ranks.top(self._top + 2 + len(barred), among) if v not in barred}
        self._bounds[query], self._is_swept[query] = ranks.error_bound, True
        assert self._stats
        self._stats = vf.add_stats(self._stats, {key: ranks.stats[key] for key in self._stats}, overlay=True)
        rows = np.zeros(len(best), int), graph.index_of(list(best)), np.array(list(best.values()))
        self._keep(np.array([query]), *rows)

    def attempt(self, program: LocalPush | Sweeps, queries: Any) -> dict[str, Any]:
        """Answer these queries afresh, and return what each run ended with."""
        engine, options = self._engine, dict(self._options)
        if progress := options.get("progress"):
            done = int(np.count_nonzero(self._bounds <= self._needed))
            options["progress"] = lambda step: progress(step | {"queries": done + step["queries"]})
        # Besides the top, a query needs the vertex that comes next, and may have to drop its seed.
        starts = engine.graph.ids_at(self._seeds[queries])
        found = engine.run_each(program, starts, message=1.0, top=self._top + 2, **options)
        if isinstance(program, Sweeps):
            visits, self._bounds[queries] = visits_and_bound(found.final)
            self._is_swept[queries] = True
        else:
            visits, self._bounds[queries] = found.final["all_visits"], push_bound(found.final, 1)
        self._stats = vf.add_stats(self._stats, found.stats, overlay=True)
        self._keep(queries, found.queries, found.indices, found.values / visits[found.queries])
        return found.final

    def _keep(self, queries: Any, owners: Any, indices: Any, scores: Any) -> None:
        """Keep the queries' tops, and work out the bounds that make them certain.

        A row has its query's place in `queries`, a vertex and a score. They come by query, and best first.
        """
        is_other = (indices != self._seeds[queries][owners]) & (scores > 0)
        self._reaches_any[queries] = np.bincount(owners[is_other], minlength=len(queries)) > 0
        (rows,) = np.nonzero(scores > 0 if self._include_seed else is_other)
        owners, scores = owners[rows], scores[rows]
        places = np.arange(len(rows)) - owners.searchsorted(owners)
        last, following = (
            np.bincount(owners[places == place], scores[places == place], len(queries))
            for place in (self._top - 1, self._top)
        )
        self._needed[queries] = self._tol or np.maximum(last * (1 + NEAR_TIE) - following, LAST_TOL)
        self._latest[queries], is_top = len(self._rows), places < self._top
        self._rows.append((queries[owners[is_top]], indices[rows[is_top]], scores[is_top]))

    def _is_settled(self, queries: Any) -> Any:
        return self._bounds[queries] <= self._needed[queries]

    def answers(self, notes: tuple[str, ...]) -> vf.Answers:
        assert self._stats
        parts = [
            [column[self._latest[rows[0]] == attempt] for column in rows]
            for attempt, rows in enumerate(self._rows)
        ]
        queries, indices, scores = map(np.concatenate, zip(*parts, strict=True))
        order, lonely = queries.argsort(kind="stable"), int(np.count_nonzero(~self._reaches_any))
        stats = self._stats | {
            "converged": True,
            "error_bound": float(self._bounds.max()),
            "seeds_reaching_nothing": lonely,
            "seeds_swept": int(np.count_nonzero(self._is_swept)),
        }
        is_filtered = self._options["among"] is not None or self._options["exclude_neighbors"]
        nothing = "no vertex that may be listed" if is_filtered else "no other vertex"
        notes = (*notes, f"Seeds: {len(self._seeds):,}, of which {lonely:,} reach {nothing}.")
        rows = queries[order], indices[order], scores[order]
        return vf.Answers(
            self._engine.graph, self._seeds, *rows, "score", stats, error_bounds=self._bounds, notes=notes
        )
