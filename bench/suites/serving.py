"""Taking new edges and answering again, on a weighted graph of 400,000 edges with text ids.

Each side adds ten edges, five of them to new vertices, and then gives the top ten for five weighted seeds.
"""

import functools
import itertools

import numpy as np
from vertexflow.algorithms import personalized_pagerank

import vertexflow as vf
from bench.harness.measure import here
from bench.harness.rows import Case, Row, require
from bench.suites.nx_backend import edge_file

SEEDS = {f"v{number}": 1.0 + number % 5 for number in (3, 50, 121, 402, 904)}


def cases():
    for kind, damping, tol in itertools.product(["undirected", "directed"], [0.5, 0.85], [None, 1e-9]):
        work = f"ten more edges and a query, damping {damping}" + (f", tol {tol:g}" if tol else "")
        yield Case(
            work, f"weighted, {kind}", functools.partial(add_and_answer, kind == "directed", damping, tol)
        )


def both_graphs(directed):
    import igraph

    with np.load(edge_file()) as arrays:
        sources, targets, weights = arrays.values()
    names = np.array([f"v{number}" for number in range(max(sources.max(), targets.max()) + 1)], object)
    theirs = igraph.Graph(
        len(names), np.c_[sources, targets], directed, edge_attrs={"weight": weights.tolist()}
    )
    theirs.vs["name"] = names.tolist()
    return vf.Graph.from_edges(names[sources], names[targets], weights, directed, vertices=names), theirs


def new_edges(version):
    """They are heavy, start at the seeds and have ids that sort first, so answers and indices all change."""
    to_new = [(seed, f"new {version} {seed}", 5.0 + version) for seed in SEEDS]
    old = f"v{10 + version % 40}"  # never a seed: igraph would count an undirected self-loop twice
    return to_new + [(seed, old, 5.0 + version) for seed in SEEDS]


def add_in_igraph(graph, rows):
    graph.add_vertices([target for _, target, _ in rows if target.startswith("new")])
    graph.add_edges([row[:2] for row in rows], {"weight": [row[2] for row in rows]})


def scores_in_igraph(graph, seeds, damping):
    reset = [0.0] * graph.vcount()
    for seed, weight in seeds.items():
        reset[graph.vs.find(seed).index] = weight
    return np.array(graph.personalized_pagerank(damping=damping, reset=reset, weights="weight"))


def add_and_answer(directed, damping, tol):
    graph, theirs = both_graphs(directed)
    our_versions, their_versions = itertools.count(), itertools.count()

    def in_igraph():
        add_in_igraph(theirs, new_edges(next(their_versions)))
        scores = scores_in_igraph(theirs, SEEDS, damping)
        return theirs.vs[np.argpartition(-scores, 10)[:10].tolist()]["name"]

    def in_vertexflow():
        engine.load(engine.graph.with_edges(add=new_edges(version := next(our_versions))))
        answer = personalized_pagerank(engine, SEEDS, damping=damping, tol=tol)
        return version, answer, answer.top(10)

    with vf.Engine(graph) as engine:
        ours = here("vertexflow", in_vertexflow, warm_up=True)
    peer = here("igraph", in_igraph, warm_up=True)

    (last, answer, _), (_, exact) = ours.answer, both_graphs(directed)
    for version in range(last + 1):
        add_in_igraph(exact, new_edges(version))
    found = answer.dense().values[answer.graph.index_of(exact.vs["name"])]
    error = np.abs(found - scores_in_igraph(exact, SEEDS, damping)).sum()
    require(error <= answer.error_bound + 1e-9, f"an error of {error:.1e} exceeds its bound")
    return Row(ours, [peer], f"L1 error {error:.1e}", 1)
