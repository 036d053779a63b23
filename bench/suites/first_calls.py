"""The first plain call on a new Graph, with default options, so starting an Engine is inside the clock.

Louvain runs undirected, against NetworKit's PLM. Each row has only the peer that it names.
"""

from functools import partial

import numpy as np

from bench.harness import graphs
from bench.harness.measure import call
from bench.harness.rows import Case, Row, require
from bench.suites.algorithms import agree

FLOORS = {"scc": 0.33, "spanning_forest": 1}  # against SciPy
SOURCES = 32


def cases():
    for graph in graphs.COPIED:
        for task in FLOORS:
            yield Case(task, graph, partial(against_scipy, task, graph))
        yield Case(f"betweenness from {SOURCES} sources", graph, partial(betweenness, graph))
        yield Case("louvain", graph, partial(louvain, graph))


def betweenness(graph):
    random = np.random.default_rng(graphs.settings.seed)
    sources = tuple(random.choice(graphs.size(graph)[0], SOURCES, replace=False).tolist())
    ours, theirs = (call(name, graph, "betweenness", sources=sources) for name in ("vertexflow", "igraph"))
    require(np.allclose(ours.answer, theirs.answer, rtol=1e-9, atol=0), "differs from igraph")
    return Row(ours, [theirs], "the same to 1e-9", 3)


def louvain(graph):
    ours, theirs = (call(library, graph, "louvain") for library in ("vertexflow", "NetworKit"))
    check = f"modularity {ours.answer:.4f} against {theirs.answer:.4f}"
    require(ours.answer >= 0.99 * theirs.answer, check)
    return Row(ours, [theirs], check, 0.5)


def against_scipy(task, graph):
    ours, theirs = (call(library, graph, task) for library in ("vertexflow", "SciPy"))
    if task == "scc":
        require(agree("wcc", ours.answer, theirs.answer), "the components differ")
        check = f"the same {len(np.unique(ours.answer)):,} components"
    else:  # all minimum spanning forests have the same weights
        require(np.array_equal(np.sort(ours.answer), np.sort(theirs.answer)), "the weights differ")
        check = f"the same {len(ours.answer):,} weights"
    return Row(ours, [theirs], check, FLOORS[task])
