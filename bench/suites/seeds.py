"""Personalized PageRank with default options, against igraph's `personalized_pagerank`. Times are by query.

`related` is one plain call for 256 seeds, with all that it builds. igraph answers a seed at a time, and is
timed on the seeds whose top tens are checked. Single queries run on a started Engine. "knowledge" is an
undirected graph of 100,000 entities and 400,000 weighted edges, whose degrees follow a power law.
"""

from dataclasses import replace
from functools import partial

import igraph
import numpy as np
from vertexflow.algorithms import pagerank, personalized_pagerank, related

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import here
from bench.harness.rows import Case, Row, require

SEEDS, CHECKED, QUERIES = 256, 32, 6
# Not the crawls: on some seeds of cnr-2000, igraph's solver ran for minutes without ending.
SOCIAL = "slashdot", "enron", "epinions", "facebook-pages", "github"


def cases():
    for graph in filter(graphs.is_known, [*SOCIAL, "cit-HepPh"]):
        yield Case("related, 256 seeds", graph, partial(many_seeds, graph))
    for damping in 0.5, 0.85:
        for tol in None, 1e-9:
            work = f"weighted seeds, damping {damping}" + (f", tol {tol:g}" if tol else "")
            yield Case(work, "knowledge", partial(weighted_seeds, damping, tol))
    for graph in graphs.real():
        yield Case("one seed, against the exact solve", graph, partial(one_seed, graph))


def edges_of(name):
    with np.load(graphs.path(name)) as arrays:
        return arrays["sources"], arrays["targets"]


def seeds_of(name, count):
    return np.random.default_rng(0).choice(graphs.size(name)[0], count, replace=False).tolist()


def by_query(name, queries, function, warm_up=False):
    timing = here(name, function, warm_up)
    return replace(timing, seconds=timing.seconds / queries)


def many_seeds(name):
    edges, seeds = edges_of(name), seeds_of(name, SEEDS)
    graph, theirs = vf.Graph.from_edges(*edges), igraph.Graph(edges=np.transpose(edges), directed=True)
    ours = by_query("vertexflow", SEEDS, lambda: related(graph, seeds), warm_up=True)
    checked = seeds[:CHECKED]
    peer = by_query(
        "igraph", CHECKED, lambda: [theirs.personalized_pagerank(reset_vertices=s) for s in checked]
    )
    right = wanted = 0
    for seed, truth, bound in zip(
        checked, map(np.array, peer.answer), ours.answer.error_bounds, strict=False
    ):
        found = dict(ours.answer[seed])
        error = np.abs(truth[list(found)] - list(found.values())).sum()
        require(error <= bound + 1e-9, f"an error of {error:.1e} exceeds its bound of {bound:.1e}")
        truth[seed] = 0
        best = np.sort(truth[truth > 1e-9])[-10:]
        right += np.count_nonzero(
            truth[list(found)] >= best.min(initial=1) * (1 - 1e-6)
        )  # ties are right too
        wanted += len(best)
    require(right >= 0.99 * wanted, f"only {right} of {wanted} in the top tens are right")
    check = f"{right / wanted:.1%} of the top tens; {ours.answer.stats['seeds_swept']} swept"
    return Row(ours, [peer], check, 20 if name in SOCIAL else None)


def weighted_seeds(damping, tol):
    random, size = np.random.default_rng(graphs.settings.seed), 100_000 // graphs.settings.shrink
    popularity = random.permutation(np.arange(10, size + 10) ** -0.75)
    ends = random.choice(size, (2, 4 * size), p=popularity / popularity.sum())
    ends[1, ends[0] == ends[1]] -= 1  # igraph would count a self-loop twice
    ends, weights = ends % size, random.integers(1, 6, 4 * size).astype(float)
    graph = vf.Graph.from_edges(*ends, weights, directed=False, vertices=range(size))
    theirs = igraph.Graph(size, ends.T, edge_attrs={"weight": weights.tolist()})
    queries = [
        dict(zip(random.choice(ends[0], 5).tolist(), random.random(5), strict=True)) for _ in range(QUERIES)
    ]
    resets = [np.bincount(list(seeds), list(seeds.values()), size).tolist() for seeds in queries]
    ask = partial(theirs.personalized_pagerank, damping=damping, weights="weight")
    peer = by_query("igraph", QUERIES, lambda: [ask(reset=reset) for reset in resets])
    with vf.Engine(graph) as engine:
        ours = answered(
            partial(personalized_pagerank, engine, damping=damping, tol=tol), queries, "vertexflow"
        )
    return Row(ours, [peer], within_bounds(ours.answer, peer.answer), None if tol else 5)


def one_seed(name):
    queries = [[seed] for seed in seeds_of(name, QUERIES)]
    with vf.Engine(vf.Graph.from_edges(*edges_of(name))) as engine:
        ours = answered(partial(personalized_pagerank, engine), queries, "vertexflow")
        exact = answered(lambda seeds: pagerank(engine, seeds=seeds), queries, "pagerank")
    return Row(ours, [exact], within_bounds(ours.answer, [ranks.values for ranks in exact.answer]), 1)


def answered(ask, queries, name):
    return by_query(name, len(queries), lambda: list(map(ask, queries)), warm_up=True)


def within_bounds(results, truths):
    errors = [
        np.abs(result.dense().values - truth).sum() for result, truth in zip(results, truths, strict=True)
    ]
    require(all(e <= r.error_bound + 1e-9 for e, r in zip(errors, results, strict=True)), "a bound is broken")
    return f"error {max(errors):.1e}"
