"""The first plain call on a new Graph, with default options. Louvain runs undirected."""

import time
from functools import partial

import numpy as np

from bench.harness import graphs
from bench.harness.measure import call
from bench.harness.rows import Case, Row, Timing, require
from bench.libraries.vertexflow import Library
from vertexflow import algorithms

SOURCES = 32


def cases():
    for graph in graphs.COPIED:
        yield Case(f"betweenness from {SOURCES} sources", graph, partial(betweenness, graph))
        yield Case("louvain", graph, partial(louvain, graph))


def betweenness(graph):
    random = np.random.default_rng(graphs.settings.seed)
    sources = tuple(random.choice(graphs.size(graph)[0], SOURCES, replace=False).tolist())
    ours = first_call(graph, "graph", partial(algorithms.betweenness, sources=sources))
    theirs = call("igraph", graph, "betweenness", sources=sources)
    require(np.allclose(ours.answer.values, theirs.answer, rtol=1e-9, atol=0), "differs from igraph")
    return Row(ours, [theirs], "the same to 1e-9", 3)


def louvain(graph):
    ours, theirs = first_call(graph, "simple", algorithms.louvain), call("NetworKit", graph, "louvain")
    modularity = ours.answer.stats["modularity"]
    check = f"modularity {modularity:.4f} against {theirs.answer:.4f}"
    require(modularity >= 0.99 * theirs.answer, check)
    return Row(ours, [theirs], check, 0.5)


def first_call(graph, form, algorithm):
    """The best of three calls, each on a Graph that nothing has used."""
    with np.load(graphs.path(graph)) as arrays:
        library, times = Library(arrays), []
    for _ in range(3):
        library.forget()
        unused, start = getattr(library, form), time.perf_counter()
        answer = algorithm(unused)
        times.append(time.perf_counter() - start)
    return Timing("vertexflow", min(times), None, answer)
